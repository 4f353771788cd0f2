//! Checks that a provider keeps the promises of its trait.
//!
//! A suite stops at the first broken promise, which the `NOT_CONFORMANT` error names.

use std::slice;

use dsh_core::{Context, Error};
use dsh_llm::{Attachment, Attachments, Upload};
use dsh_session::{Header, OpenSession, Sessions};

use crate::code;

/// A black pixel and a white one.
const GIF: &[u8] =
    b"GIF89a\x02\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x02\0\x01\0\0\x02\x02\x44\x0a\0;";

/// Checks the provider of [`Attachments`] that `cx` sees. It creates sessions and, if it passes,
/// erases them, so [`Sessions`] must have a store.
pub async fn check_attachments(cx: &Context) -> Result<(), Error> {
    let (store, sessions) = (cx.require::<dyn Attachments>()?, cx.require::<Sessions>()?);
    let first = begin(cx, "conformance-a", None).await?;
    let child = begin(cx, "conformance-a", Some(&first)).await?;
    let stranger = begin(cx, "conformance-b", None).await?;
    let [first_id, child_id, stranger_id] =
        [&first, &child, &stranger].map(|open| open.session().id().to_owned());

    let image = Upload::new(GIF);
    let save = async |id: &str, images: &[Upload]| store.save(id, images.to_vec()).await;
    let saved = save(&first_id, slice::from_ref(&image)).await?;
    let [saved] = saved.as_slice() else { return Err(broken("each image has one reference")) };
    holds("a reference gives the dimensions", (saved.width, saved.height) == (2, 1))?;
    let bytes = store.read(&first_id, saved).await?;
    holds("a reference gives the size", saved.bytes == bytes.len() as u64)?;
    let reads = async |id: &str| store.read(id, saved).await.is_ok_and(|read| read == bytes);
    let misses = async |id: &str, wanted: &Attachment| {
        store.read(id, wanted).await.is_err_and(|error| error.code() == code::ATTACHMENT_NOT_FOUND)
    };
    holds("a child reads its ancestor's image", reads(&child_id).await)?;
    holds("another owner's image is not found", misses(&stranger_id, saved).await)?;
    let unknown = Attachment::new(&"1".repeat(64), "image/png", 1, (1, 1))?;
    holds("an unknown image is not found", misses(&first_id, &unknown).await)?;
    let mut altered = saved.clone();
    altered.bytes += 1;
    holds("a reference is verified", store.read(&first_id, &altered).await.is_err())?;

    let mixed = save(&stranger_id, &[image.clone(), Upload::new("This is only text.")]).await;
    holds("text is no image", mixed.is_err_and(|error| error.code() == code::INVALID_IMAGE))?;
    holds("nothing of a refused batch is saved", misses(&stranger_id, saved).await)?;
    let again = save(&stranger_id, &[image]).await?;
    holds("the same bytes have the same reference", again == slice::from_ref(saved))?;

    child.close().await?;
    first.close().await?;
    sessions.erase(&first_id).await?;
    holds("an erase leaves another session's image", reads(&stranger_id).await)?;
    let mut header = Header::new();
    (header.id, header.owner) = (first_id.clone(), Some("conformance-a".into()));
    let reborn = publish(cx, header).await?;
    holds("an erased session's image is not found", misses(&first_id, saved).await)?;
    reborn.close().await?;
    stranger.close().await?;
    sessions.erase(&first_id).await?;
    sessions.erase(&stranger_id).await.map(drop)
}

async fn begin(
    cx: &Context,
    owner: &str,
    parent: Option<&OpenSession>,
) -> Result<OpenSession, Error> {
    let mut header = Header::new();
    header.owner = Some(owner.into());
    header.parent_session = parent.map(|parent| parent.session().id().into());
    publish(cx, header).await
}

/// With a turn in it, because an empty session is not stored.
async fn publish(cx: &Context, header: Header) -> Result<OpenSession, Error> {
    let mut open = cx.require::<Sessions>()?.create(header).await?;
    open.session().import([dsh_llm::Message::user("Hello")])?;
    open.publish(cx).map(|()| open)
}

fn holds(promise: &str, kept: bool) -> Result<(), Error> {
    kept.then_some(()).ok_or_else(|| broken(promise))
}

fn broken(promise: &str) -> Error {
    Error::new(dsh_core::code::NOT_CONFORMANT, format!("the provider broke a promise: {promise}"))
}
