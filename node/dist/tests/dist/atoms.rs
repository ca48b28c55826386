//! The atom table, which all nodes in an OS process share. So each test here has one to itself.

use tokio::process::Command;
use trapline_proto::v1::handshake::Step;
use trapline_term::{Term, atom_count, atom_from_peer, set_atom_limit};

use crate::support::fake_peer::{FakePeer, message};
use crate::support::*;

/// Runs the calling test again in an OS process of its own, unless this is that process.
async fn ran_elsewhere() -> bool {
    const ALONE: &str = "TRAPLINE_TEST_ALONE";
    if std::env::var_os(ALONE).is_some() {
        return false;
    }
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap()]);
    let output = soon(command.env(ALONE, "1").kill_on_drop(true).output()).await.unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(report.contains("1 passed"), "{report}");
    true
}

#[tokio::test]
async fn pitfall_12_admin_clients_create_no_atoms() {
    if ran_elsewhere().await {
        return;
    }
    let a = Host::start("a");
    let use_admin = async |number| {
        let client = log_in(a.address).await.unwrap();
        client.status().await.unwrap();
        client.call(&format!("module{number}"), "function", &[]).await.unwrap_err();
    };
    use_admin(0).await;
    let before = atom_count();
    for number in 1..20 {
        use_admin(number).await;
    }
    assert_eq!(atom_count(), before);
}

#[tokio::test]
async fn pitfall_12_a_spent_quota_keeps_out_only_nodes_with_new_names() {
    if ran_elsewhere().await {
        return;
    }
    let (a, b) = (Host::start("a"), Host::start("b"));
    set_atom_limit(4 * atom_count());
    assert!((0..100_000).any(|number| atom_from_peer(&format!("filler{number}")).is_err()));
    let answer = FakePeer::open(a.address).await.introduce("newcomer@host", TIMEOUT).await;
    assert!(matches!(answer, Step::Reject(reject) if reject.detail.contains("quota")));
    assert_reaches(&b, &a).await;

    let own = Host::start("a_new_name_of_the_programs_own");
    let idle = |_: trapline_runtime::Process<()>| std::future::pending::<()>();
    own.spawner().register("another_such_name").spawn(idle).unwrap();
}

#[tokio::test]
async fn m5_a_message_past_the_quota_ends_its_connection() {
    if ran_elsewhere().await {
        return;
    }
    let a = Host::start("a");
    let fake = FakePeer::join(a.address, "fake@host").await;
    let (observer, mailbox) = (a.observer(), a.mailbox::<Term>());
    set_atom_limit(4 * atom_count());
    assert!((0..100_000).any(|number| atom_from_peer(&format!("filler{number}")).is_err()));
    fake.send([message(mailbox.pid(), b"\x83w\x0aunheard_of".to_vec())]);
    tokio::select! {
        message = mailbox.receive() => panic!("{message:?}"),
        cause = nodedown(&observer) => assert!(cause.to_string().contains("max_atoms"), "{cause}"),
    }
}
