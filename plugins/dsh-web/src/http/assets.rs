//! The page's files and the plugins' renderers.

use axum::body::Bytes;
use axum::extract::{OriginalUri, Request};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Redirect, Response};
use dsh_core::{Context, Error};

use super::not_found;
use crate::hash::short_hash;

const FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/ui.rs"));

pub(crate) struct Renderer {
    /// Relative to the page.
    pub(crate) url: String,
    module: Bytes,
}

impl Renderer {
    pub(crate) fn new(module: String) -> Self {
        Self {
            url: format!("renderers/{}.js", short_hash(module.as_bytes())),
            module: module.into(),
        }
    }
}

pub(super) fn serve(cx: &Context, request: &Request) -> Result<Response, Error> {
    let path = match request.uri().path() {
        "/" => "/index.html",
        path => path,
    };
    if let Some(OriginalUri(asked)) = request.extensions().get()
        && request.uri().path() == "/"
        && let Some((_, prefix)) = asked.path().rsplit_once('/').filter(|(_, end)| !end.is_empty())
    {
        // Relative URLs need the prefix as a folder, and `Router::nest` passes on no bare `prefix/`.
        let query = asked.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Ok(Redirect::temporary(&format!("./{prefix}/index.html{query}")).into_response());
    }
    let embedded = FILES.iter().find(|(name, _)| *name == path);
    let bytes = embedded.map(|(_, bytes)| Bytes::from_static(bytes)).or_else(|| {
        let renderers = cx.registered::<Renderer>();
        let found = renderers.visible().find(|(_, it)| path.strip_prefix('/') == Some(&it.url));
        found.map(|(_, renderer)| renderer.module.clone())
    });
    let bytes = bytes.ok_or_else(|| not_found("file"))?;
    Ok(([(CONTENT_TYPE, media_type(path))], bytes).into_response())
}

fn media_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("html") => "text/html; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("png") => "image/png",
        _ => "application/octet-stream",
    }
}
