//! The manual's table of what is supported is the one that OTP and the BIFs give.

use std::fs;
use std::path::Path;

use trapline_term::etf;

use crate::support::{apply, node, on_otp};

const BEFORE: &str = "<!-- Generated. To renew it: RENEW=1 scripts/test the_manuals_table -->\n\n";

#[tokio::test]
async fn the_manuals_table_of_built_ins_is_current() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path();
    fs::write(folder.join("support_table.erl"), include_str!("support_table.erl")).unwrap();
    let script = "{ok, _} = compile:file(support_table), support_table:candidates()";
    let Some(candidates) = on_otp(folder, script) else { return };

    let node = node(folder, false);
    let bifs = apply(&node, "support_table", "bifs", vec![candidates]).await.unwrap();
    node.stop().await;
    let mut encoded = Vec::new();
    etf::encode(bifs.as_ref(), &mut encoded);
    fs::write(folder.join("bifs"), encoded).unwrap();
    let script = "{ok, N} = file:read_file(bifs), support_table:markdown(binary_to_term(N))";
    let table: String = on_otp(folder, script).unwrap().to().unwrap();

    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/erlang.md");
    let text = fs::read_to_string(&page).unwrap();
    let (before, rest) = text.split_once(BEFORE).unwrap();
    let (shown, after) = rest.split_once("\n\n").unwrap();
    match std::env::var_os("RENEW") {
        Some(_) => fs::write(page, format!("{before}{BEFORE}{table}\n{after}")).unwrap(),
        None => assert_eq!(shown, table.trim_end(), "docs/erlang.md is out of date"),
    }
}
