//! Which members of a mapping or list stay, go and come.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use similar::algorithms::IdentifyDistinct;
use similar::{Algorithm, capture_diff_deadline};

use super::{Refusal, unshared};
use crate::yaml::syntax::Member;
use crate::yaml::{Data, Fields};

/// After this, two long lists are matched roughly.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) type Added<'a> = Vec<(Option<&'a str>, &'a Data)>;

pub(super) struct Difference<'a> {
    /// What comes before the first member that stays.
    pub(super) first: Added<'a>,
    pub(super) fates: Vec<(&'a Member, Fate<'a>)>,
}

pub(super) enum Fate<'a> {
    Goes,
    /// With its old and new data if it changes, and what is added after it.
    Stays(Option<(&'a Data, &'a Data)>, Added<'a>),
}

impl<'a> Difference<'a> {
    /// `None` if no member stays, so that the value is better replaced whole.
    pub(super) fn of(
        members: &'a [Member],
        old: &'a Data,
        new: &'a Data,
    ) -> Result<Option<Self>, Refusal> {
        let mut difference = Self { first: Vec::new(), fates: Vec::new() };
        match (old, new) {
            (Data::Map(old), Data::Map(new)) => difference.compare_maps(members, old, new)?,
            (Data::List(old), Data::List(new)) => difference.compare_lists(members, old, new)?,
            _ => {}
        }
        let any_stays = difference.staying().next().is_some();
        Ok(any_stays.then_some(difference))
    }

    pub(super) fn staying(&self) -> impl DoubleEndedIterator<Item = &'a Member> {
        let staying = self.fates.iter().filter(|(_, fate)| matches!(fate, Fate::Stays(..)));
        staying.map(|(member, _)| *member)
    }

    fn compare_maps(
        &mut self,
        members: &'a [Member],
        old: &'a Fields,
        new: &'a Fields,
    ) -> Result<(), Refusal> {
        let (mut written, mut merge) = (HashSet::new(), None);
        for member in members {
            let key = member.key.as_deref().unwrap_or_default();
            written.insert(key);
            match (old.get(key), new.get(key)) {
                (Some(_), None) => self.remove(member)?,
                (Some(old), Some(new)) => self.keep(member, Some((old, new))),
                // Only `<<` is written and yet not in the data.
                (None, _) => {
                    merge = Some(member.start);
                    self.keep(member, None);
                }
            }
        }
        let is_merged_in = |key: &String| !written.contains(&**key);
        match merge {
            Some(at) if old.keys().any(|key| is_merged_in(key) && !new.contains_key(key)) => {
                return Err((at, "the key comes from another mapping, through `<<`"));
            }
            _ => {}
        }
        let added =
            new.iter().filter(|(key, data)| is_merged_in(key) && old.get(*key) != Some(data));
        self.add(added.map(|(key, data)| (Some(&**key), data)));
        Ok(())
    }

    /// Equal items are matched first, so that each keeps its text and comments.
    fn compare_lists(
        &mut self,
        members: &'a [Member],
        old: &'a [Data],
        new: &'a [Data],
    ) -> Result<(), Refusal> {
        let deadline = Some(Instant::now() + PATIENCE);
        let mut items = members.iter().zip(old);
        let ids = IdentifyDistinct::<usize>::new(old, 0..old.len(), new, 0..new.len());
        let (from, to) = (ids.old_lookup(), ids.new_lookup());
        for run in capture_diff_deadline(
            Algorithm::Myers,
            from,
            ids.old_range(),
            to,
            ids.new_range(),
            deadline,
        ) {
            let mut successors = new.get(run.new_range()).unwrap_or_default().iter();
            for (member, old) in items.by_ref().take(run.old_range().len()) {
                match successors.next() {
                    Some(new) => self.keep(member, Some((old, new))),
                    None => self.remove(member)?,
                }
            }
            self.add(successors.map(|item| (None, item)));
        }
        Ok(())
    }

    fn keep(&mut self, member: &'a Member, change: Option<(&'a Data, &'a Data)>) {
        self.fates.push((member, Fate::Stays(change, Vec::new())));
    }

    fn remove(&mut self, member: &'a Member) -> Result<(), Refusal> {
        self.fates.push((member, Fate::Goes));
        unshared(&member.value)
    }

    fn add(&mut self, members: impl Iterator<Item = (Option<&'a str>, &'a Data)>) {
        let after_last = self.fates.iter_mut().rev().find_map(|(_, fate)| match fate {
            Fate::Stays(_, added) => Some(added),
            Fate::Goes => None,
        });
        after_last.unwrap_or(&mut self.first).extend(members);
    }
}
