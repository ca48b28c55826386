//! `gen_tcp`, `gen_udp`, `inet`, `socket` and `net`.
//!
//! These have an OS process of their own. Other tests start OTP with `Command`, whose child keeps every
//! socket open until its program is loaded.

#[path = "../beam/program.rs"]
mod program;
#[path = "../beam/support.rs"]
mod support;

use trapline_builtins::tcp::{Event, Framing, Options};
use trapline_term::Term;

use crate::program::Program;
use crate::support::apply;

#[tokio::test(flavor = "multi_thread")]
async fn sockets_behave_as_they_do_on_otp() {
    for cases in ["../sockets/tcp_cases", "../sockets/inet_cases", "../sockets/socket_cases"] {
        let Some(program) = Program::compile(cases) else { return };
        program.compare_each_function().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn erlang_uses_a_socket_that_rust_owns() {
    let folder = tempfile::tempdir().unwrap();
    let node = crate::support::node(folder.path(), false);
    let (me, options) = (node.mailbox::<Event>(), Options::new().framing(Framing::Length2));
    let listener = options.listen(&me, "127.0.0.1:0").await.unwrap();
    let client = options.connect(&me, listener.local_addr()).await.unwrap();
    let server = listener.accept(&me).await.unwrap();
    let call = async |module, function, argument: &str| {
        let args = vec![server.id().into(), argument.parse::<Term>().unwrap()];
        apply(&node, module, function, args).await.unwrap().to_string()
    };

    client.send("one").await.unwrap();
    assert_eq!(call("gen_tcp", "recv", "0").await, r#"{ok,<<"one">>}"#);
    assert_eq!(call("gen_tcp", "send", r#""two""#).await, "ok");
    assert_eq!(client.recv().await.unwrap(), Some("two".into()));

    assert_eq!(call("inet", "setopts", "[{active, once}]").await, "ok");
    client.send("three").await.unwrap();
    assert_eq!(me.receive().await.unwrap(), Event::Data(server.id(), "three".into()));
}
