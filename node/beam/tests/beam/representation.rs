//! The built-ins whose results are this runtime's own, so that OTP is no guide to them.

use trapline_runtime::Node;
use trapline_term::Term;

use crate::support::{apply, node};

async fn call(node: &Node, module: &str, function: &str, argument: Term) -> Term {
    apply(node, module, function, vec![argument]).await.unwrap()
}

#[tokio::test]
async fn identifiers_of_any_node_come_back_from_their_text() {
    let folder = tempfile::tempdir().unwrap();
    let node = node(folder.path(), false);
    let own = async |function| apply(&node, "erlang", function, Vec::new()).await.unwrap();
    let identifiers = [
        ("pid", own("self").await),
        ("ref", own("make_ref").await),
        ("pid", "<a@host.85.3.1699>".parse().unwrap()),
        ("pid", "<b@host.85.3.1699>".parse().unwrap()),
        ("ref", "#Ref<a@host.1699/1.0.7>".parse().unwrap()),
        ("port", "#Port<b@host.5.1699>".parse().unwrap()),
    ];
    for (kind, identifier) in identifiers {
        let text = call(&node, "erlang", &format!("{kind}_to_list"), identifier.clone()).await;
        assert_eq!(call(&node, "erlang", &format!("list_to_{kind}"), text).await, identifier);
    }
    node.stop().await;
}

#[tokio::test]
async fn a_flat_size_counts_the_words_of_each_part() {
    let folder = tempfile::tempdir().unwrap();
    let node = node(folder.path(), false);
    for (term, words) in [("a", 0), ("[1, 2]", 4), ("{1.5, [a]}", 7), ("#{a => {b}}", 5)] {
        let size = call(&node, "erts_debug", "flat_size", term.parse().unwrap()).await;
        assert_eq!(size, Term::from(words), "{term}");
    }
    node.stop().await;
}
