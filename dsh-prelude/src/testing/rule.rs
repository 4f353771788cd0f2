//! The verdict of one rule on one event.

pub(super) type Checked = Result<(), &'static str>;

pub(super) fn require(holds: bool, problem: &'static str) -> Checked {
    if holds { Ok(()) } else { Err(problem) }
}
