//! The local provider's short cuts give what the long way would.

use dsh_workspace::Fs;
use dsh_workspace::fs::{Target, Window};
use futures_util::future::{Either, join_all, select};

use crate::support::Workspace;

#[tokio::test]
async fn a_path_resolves_the_same_whether_or_not_the_kernel_has_seen_it() {
    let ws = Workspace::new().await;
    let fs = ws.cx().require::<dyn Fs>().unwrap();
    std::fs::create_dir_all(ws.path("a/b")).unwrap();
    ws.put("a/b/f", "");
    for (link, target) in [("deep", "a/b"), ("alias", "a/b/f"), ("dangling", "a/gone")] {
        ws.link(link, target);
    }
    let cases = [
        ("a/b/f", "a/b/f"),
        ("./a//b/./f", "a/b/f"),
        ("a/b/", "a/b"),
        ("a/new/f", "a/new/f"),
        ("a/new/../b/f", "a/b/f"),
        ("alias", "a/b/f"),
        ("deep/f", "a/b/f"),
        ("deep/new", "a/b/new"),
        ("deep/../new", "a/new"),
        ("dangling", "a/gone"),
        ("dangling/f", "a/gone/f"),
    ];
    for (written, real) in cases.iter().chain(&cases) {
        let found = fs.resolve(&ws.path(written)).await.unwrap();
        assert_eq!(found.as_os_str(), ws.path(real).as_os_str(), "{written}");
    }
    assert!(fs.resolve(&ws.path("a/b/f/below")).await.is_err());

    ws.link("a/new", "b");
    assert_eq!(fs.resolve(&ws.path("a/new/f")).await.unwrap(), ws.path("a/b/f"));
}

#[tokio::test]
async fn short_reads_overtake_a_long_one_and_each_gets_its_own_file() {
    let ws = Workspace::new().await;
    let fs = ws.cx().require::<dyn Fs>().unwrap();
    ws.put("long", "\n".repeat(64 << 20));
    let names = Vec::from_iter((0..50).map(|number| number.to_string()));
    names.iter().for_each(|name| ws.put(name, name));

    let (long, mut far) = (Target::new(ws.path("long"), None), Window::default());
    far.offset = u64::MAX;
    let first_line = async |name: &String| {
        let page = fs.read(&Target::new(ws.path(name), None), Window::default()).await;
        page.unwrap().lines.remove(0).text
    };
    match select(fs.read(&long, far), join_all(names.iter().map(first_line))).await {
        Either::Left(_) => panic!("the short reads waited for the long one"),
        Either::Right((lines, _)) => assert_eq!(lines, names),
    }
}
