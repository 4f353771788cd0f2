use std::fs;

use dsh_context::{LocalAttachmentsConfig, LocalAttachmentsPlugin, code, conformance};
use dsh_llm::{Attachments, Upload};
use dsh_prelude::*;
use image::{ImageFormat, RgbImage};

use crate::images::{Home, encoded, marked_files, object, png, png_header, walk};

#[tokio::test]
async fn the_local_store_conforms() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).await;
    conformance::check_attachments(home.harness.context()).await.unwrap();
}

#[tokio::test]
async fn a_reference_has_the_logs_shape_and_its_object_the_documented_path() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).await;
    let agent = home.harness.agent().await.unwrap();
    assert!(!folder.path().join("attachments").exists());

    let upload = Upload::new(png(3, 2)).named("C:\\Users\\me/shot\n.jpg");
    let saved = home.store.save(agent.id(), vec![upload]).await.unwrap().remove(0);
    let block = Block::image(&saved);
    let attachment = json!({
        "attachmentId": "sha256:da6a5cf82eefac7086b8cd36df0bdda3cfd5412ba6deec2753340f33f39ac4ce",
        "mediaType": "image/png", "bytes": 103, "width": 3, "height": 2, "name": "shot.jpg",
    });
    assert_eq!(json!(block), json!({ "type": "image", "attachment": attachment }));
    assert_eq!(fs::read(object(folder.path(), &saved)).unwrap(), png(3, 2));
    assert_eq!(block.attachment().unwrap(), Some(saved));
    assert_eq!(Block::text("no image").attachment().unwrap(), None);
    #[cfg(unix)]
    for path in walk(&folder.path().join("attachments")) {
        use std::os::unix::fs::PermissionsExt;
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0, "{path:?}");
    }
}

#[test]
fn a_malformed_id_is_refused_and_unknown_fields_are_kept() {
    let block = |id: &str| -> Block {
        let attachment = json!({
            "attachmentId": id, "mediaType": "image/png", "bytes": 1, "width": 1, "height": 1,
            "originalDimensions": { "width": 2, "height": 2 },
        });
        serde_json::from_value(json!({ "type": "image", "attachment": attachment })).unwrap()
    };
    let good = block(&format!("sha256:{}", "a".repeat(64)));
    assert_eq!(Block::image(&good.attachment().unwrap().unwrap()), good);
    for hash in ["".into(), "A".repeat(64), "a".repeat(63), "é".repeat(32), "../".repeat(21) + "a"]
    {
        let error = block(&format!("sha256:{hash}")).attachment().unwrap_err();
        assert_eq!(error.code(), code::INVALID_ATTACHMENT);
    }
    assert!(block(&"a".repeat(64)).attachment().is_err());
}

#[tokio::test]
async fn each_format_is_told_by_its_content_and_refused_wherever_it_is_cut() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).await;
    let agent = home.harness.agent().await.unwrap();
    for (format, media_type) in [
        (ImageFormat::Png, "image/png"),
        (ImageFormat::Gif, "image/png"),
        (ImageFormat::Jpeg, "image/jpeg"),
        (ImageFormat::WebP, "image/webp"),
    ] {
        let bytes = encoded(RgbImage::new(3, 2), format);
        let saved = home.save(&agent, &bytes).await.unwrap();
        assert_eq!((saved.media_type.as_str(), saved.width, saved.height), (media_type, 3, 2));
        for cut in 0..bytes.len() {
            let error = home.save(&agent, &bytes[..cut]).await.unwrap_err();
            assert_eq!(error.code(), code::INVALID_IMAGE, "{format:?} cut at {cut}");
        }
    }
}

#[tokio::test]
async fn what_is_past_a_limit_is_refused_with_nothing_stored() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).await;
    let agent = home.harness.agent().await.unwrap();
    let mut heavy = png(1, 1);
    heavy.resize((20 << 20) + 1, 0);
    for (batch, code) in [
        (vec![png(1, 1), png(8193, 1)], code::IMAGE_TOO_LARGE),
        (vec![png_header(8000, 8001)], code::IMAGE_TOO_LARGE),
        (vec![png_header(u32::MAX, u32::MAX)], code::IMAGE_TOO_LARGE),
        (vec![heavy], code::IMAGE_TOO_LARGE),
        (vec![png(1, 1); 21], code::IMAGE_TOO_LARGE),
        // At the limit, so only its missing pixels are held against it.
        (vec![png(1, 1), png_header(8000, 8000)], code::INVALID_IMAGE),
        (vec![png(0, 1)], code::INVALID_IMAGE),
        (vec![b"<svg width='1' height='1'></svg>".into()], code::INVALID_IMAGE),
    ] {
        let refused = home.store.save(agent.id(), batch.into_iter().map(Upload::new).collect());
        assert_eq!(refused.await.unwrap_err().code(), code);
    }
    let unknown = home.store.save("nobody", vec![Upload::new(png(1, 1))]).await.unwrap_err();
    assert_eq!(unknown.code(), "SESSION_NOT_FOUND");
    assert_eq!(marked_files(folder.path()), 0);
    home.save(&agent, &png(8192, 1)).await.unwrap();
}

#[tokio::test]
async fn damage_is_found_on_read_and_saving_again_repairs_it() {
    let folder = tempfile::tempdir().unwrap();
    let home = Home::at(folder.path()).await;
    let agent = home.harness.agent().await.unwrap();
    let saved = home.save(&agent, &png(3, 2)).await.unwrap();
    fs::write(object(folder.path(), &saved), png(2, 3)).unwrap();
    assert_eq!(home.read(agent.id(), &saved).await.unwrap_err(), code::ATTACHMENT_CORRUPT);
    home.save(&agent, &png(3, 2)).await.unwrap();
    assert_eq!(home.read(agent.id(), &saved).await.unwrap(), png(3, 2));
}

#[tokio::test]
async fn an_adapter_reads_the_images_of_its_request() {
    struct Measuring;

    #[async_trait]
    impl LlmAdapter for Measuring {
        async fn stream(&self, request: Request) -> Result<ChunkStream, Failure> {
            let image = request.messages.get(0).unwrap().content()[0].attachment()?.unwrap();
            let size = request.read_attachment(&image).await?.len().to_string();
            ScriptedModel::new([ScriptedReply::text(&size)]).stream(request).await
        }
    }

    let folder = tempfile::tempdir().unwrap();
    let builder = Harness::builder().environment(Environment::empty()).adapter("eyes", Measuring);
    let builder = builder.plugin(LocalAttachmentsPlugin, LocalAttachmentsConfig::at(folder.path()));
    let harness = builder.model("eyes/model").build().await.unwrap();
    let (agent, other) = (harness.agent().await.unwrap(), harness.agent().await.unwrap());
    let store = harness.context().require::<dyn Attachments>().unwrap();
    let saved = store.save(agent.id(), vec![Upload::new(png(3, 2))]).await.unwrap();
    let message = Message::user("").with_content(vec![Block::image(&saved[0])]);

    assert_eq!(agent.run(message.clone()).await.unwrap().text, "103");
    let refused = Error::from(other.run(message).await.unwrap_err());
    assert_eq!(refused.code(), code::ATTACHMENT_NOT_FOUND);
}
