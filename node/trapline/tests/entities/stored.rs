//! What a release has stored, which every later one must open.

use tokio::time::sleep;
use trapline::testing::TestCluster;
use trapline::{Entity, Term};
use trapline_store::{Answer, Batch, Change, Claim, Lease, Memory, Store, Write};

use crate::support::{Ask, List, SECOND, get, join};

fn bytes(term: &str) -> Vec<u8> {
    trapline::term::to_bytes(&term.parse::<Term>().unwrap()).unwrap()
}

#[tokio::test(start_paused = true)]
async fn a_record_of_version_1_opens_with_its_shard_reminder_and_answer() {
    let record =
        r#"{[#{name => <<"r">>, at => 0, every => undefined, message => <<131,97,9>>}], [1,2]}"#;
    let (store, kind) = (Memory::default(), || List::NAME.to_owned());
    let (node, kinds) = ("old@host".into(), Vec::new());
    let lease = Lease { id: 1, node, beat: 0, duration_ms: 0, leaving: false, kinds };
    let changes = [Change::Join(lease), Change::Declare { kind: kind(), shards: 32 }];
    store.update(&changes, None).await.unwrap();
    let writes = vec![Write {
        claim: Claim { kind: kind().into(), shard: 25, epoch: 0, key: "kü".into() },
        state: Some(bytes(record)),
        due: Some(0),
        answers: vec![Answer { call: "second".into(), reply: bytes("{0,2}"), expires: i64::MAX }],
    }];
    let batch = Batch { lease: 1, sequence: Some(1), writes, ..Batch::default() };
    assert_eq!(store.exchange(&batch).await.unwrap().writes, [Ok(())]);

    let cluster = TestCluster::new();
    cluster.use_store(store);
    let node = join(&cluster, "new").await;
    sleep(3 * SECOND).await;

    let list = List::addr(&node, "kü");
    assert_eq!(list.ask_once("second", |reply| Ask::Push(2, reply)).await, Ok(2));
    assert_eq!(get(&node, "kü").await, [1, 2, 9]);
}
