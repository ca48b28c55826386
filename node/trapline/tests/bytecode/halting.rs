//! `halt` in a node that is a part of a larger program.

use trapline::Mfa;
use trapline_runtime::internal::trapline::{Stop, core};

use crate::support::{TEST_TIMEOUT, node, term};

#[tokio::test]
async fn halt_stops_the_node_and_leaves_its_status_to_the_program() {
    for (how, status) in [("0", 0), ("259", 3), (r#""a slogan""#, 1), ("abort", 134)] {
        let Some(node) = node().await else { return };
        let halting = node.apply(node.name(), Mfa::new("erlang", "halt", vec![term(how)]));
        assert!(halting.timeout(TEST_TIMEOUT).await.is_err());
        node.stopped().await;
        assert_eq!(*Stop::of(core(&node)).exit_status.lock(), Some(status));
    }
}
