//! What listings and metrics show of bytecode processes.

use trapline::Pid;

use crate::common::info;
use crate::support::{apply, node, term};

#[tokio::test]
async fn the_label_that_proc_lib_sets_is_listed() {
    let Some(node) = node().await else { return };
    for (label, shown) in [("{cart,42}", Some("{cart,42}")), ("erased", None)] {
        let pid = apply(&node, "watched", "label", vec![term(label)]).await;
        assert_eq!(info(&node, node.decode::<Pid>(&pid).unwrap()).label.as_deref(), shown);
    }
}

#[tokio::test]
#[cfg(feature = "metrics")]
async fn crashes_are_counted_where_otp_would_report_them() {
    let Some(node) = node().await else { return };
    apply(&node, "watched", "fail", vec![]).await;
    let text = trapline::metrics::text(&node);
    assert!(text.contains("\ntrapline_process_crashes_total 3.0\n"), "{text}");
}
