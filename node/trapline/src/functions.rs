//! The functions that every node has. Those named after OTP's give OTP's results.

use std::io::{self, Write};
use std::time::Duration;

use crate::term::View;
use crate::{Atom, Binary, Dest, NodeName, Pid, Process, Term, atom, blocking, builtins};
use crate::{preemptible, process};

/// Prints each message as a line on stdout. The write is made off the schedulers, so a reader that
/// stalls holds up this process only.
#[process(name = "demo:print")]
async fn print(p: Process<Term>) -> io::Result<()> {
    loop {
        let message = p.receive().await;
        blocking(move || io::stdout().write_all(format!("{message}\n").as_bytes())).await?;
    }
}

#[process(name = "erlang:node")]
async fn node(p: Process<()>) -> NodeName {
    p.node().name()
}

#[process(name = "erlang:nodes")]
async fn nodes(p: Process<()>) -> Vec<NodeName> {
    p.node().peers()
}

#[process(name = "erlang:whereis")]
async fn whereis(p: Process<()>, name: Atom) -> Option<Pid> {
    p.node().whereis(name.as_str())
}

#[process(name = "erlang:registered")]
async fn registered(p: Process<()>) -> Vec<Atom> {
    p.node().registered()
}

#[process(name = "erlang:is_process_alive")]
async fn is_process_alive(p: Process<()>, pid: Pid) -> bool {
    if pid.node() != p.node().name().atom() {
        return badarg(&p).await;
    }
    p.node().is_alive(pid)
}

#[process(name = "erlang:exit")]
async fn exit(p: Process<()>, to: Dest, reason: Term) -> bool {
    if !matches!(to, Dest::Pid(_) | Dest::Alias(_)) {
        return badarg(&p).await;
    }
    p.send_exit(to, reason).await;
    true
}

#[process(name = "erlang:disconnect_node")]
async fn disconnect_node(p: Process<()>, node: Atom) -> Atom {
    match p.node().name() {
        NodeName::NONE => atom!("ignored"),
        _ => p.node().disconnect(node.as_str()).into(),
    }
}

#[process(name = "net_adm:ping")]
async fn ping(p: Process<()>, other: Atom) -> Atom {
    let here = p.node();
    // A connection can outlive its node for a while, so only an answer is proof of life.
    let alive = here.name() != NodeName::NONE && here.apply(other.as_str(), node()).await.is_ok();
    if alive { atom!("pong") } else { atom!("pang") }
}

#[process(name = "timer:sleep")]
async fn sleep(p: Process<()>, time: Term) {
    match time.view() {
        View::Int(ms @ 0..) => tokio::time::sleep(Duration::from_millis(ms.unsigned_abs())).await,
        View::BigInt(ms) if !ms.is_negative() => std::future::pending().await,
        View::Atom(time) if time == atom!("infinity") => std::future::pending().await,
        _ => p.exit(atom!("timeout_value")).await,
    }
}

#[process(name = "erlang:md5")]
async fn md5(p: Process<()>, iodata: Term) -> Binary {
    let Some(bytes) = flatten(&iodata).await else { return badarg(&p).await };
    Binary::copy_from_slice(&builtins::md5(bytes).await)
}

/// The bytes of a binary, or of a list of bytes, binaries and such lists.
#[preemptible]
async fn flatten(iodata: &Term) -> Option<Binary> {
    const BYTES_PER_STEP: usize = 256;

    if let Some(binary) = iodata.to_binary() {
        return Some(binary);
    }
    let mut bytes = Vec::new();
    let mut rest = vec![iodata.as_ref()];
    while let Some(part) = rest.pop() {
        match part.view() {
            View::Binary(binary) => {
                for piece in binary.chunks(BYTES_PER_STEP) {
                    bytes.extend_from_slice(piece);
                }
            }
            View::List(mut list) => {
                let Some(head) = list.next() else { continue };
                rest.push(list.rest());
                match head.as_int() {
                    Some(byte) => bytes.push(byte.try_into().ok()?),
                    None => rest.push(head),
                }
            }
            _ => return None,
        }
    }
    Some(bytes.into())
}

async fn badarg<T>(p: &Process<()>) -> T {
    p.exit(atom!("badarg")).await
}

#[cfg(test)]
mod tests {
    use crate::{CallError, Mfa, NodeBuilder, Term};

    #[tokio::test]
    async fn the_results_are_those_of_otp() {
        const MD5_OF_ABC: &str = "<<144,1,80,152,60,210,79,176,214,150,63,125,40,225,127,114>>";
        let node = NodeBuilder::new().schedulers(1).start().await.unwrap();
        for (module, function, args, expected) in [
            ("erlang", "node", "[]", "nonode@nohost"),
            ("erlang", "nodes", "[]", "[]"),
            ("erlang", "md5", r#"[<<"abc">>]"#, MD5_OF_ABC),
            ("erlang", "md5", r#"[[[], [$a, ["b"]] | <<"c">>]]"#, MD5_OF_ABC),
            ("erlang", "md5", "[[256]]", "exit: badarg"),
            ("erlang", "md5", "[[1|2]]", "exit: badarg"),
            ("erlang", "md5", "[7]", "exit: badarg"),
            ("erlang", "md5", "[<<1:3>>]", "exit: badarg"),
            ("erlang", "whereis", "[nobody]", "undefined"),
            ("erlang", "is_process_alive", "[<a@h.1.0.1>]", "exit: badarg"),
            ("erlang", "exit", "[name, kill]", "exit: badarg"),
            ("erlang", "disconnect_node", "[a@h]", "ignored"),
            ("net_adm", "ping", "[nonode@nohost]", "pang"),
            ("timer", "sleep", "[1]", "ok"),
            ("timer", "sleep", "[-1]", "exit: timeout_value"),
        ] {
            let list: Term = args.parse().unwrap();
            let terms: Vec<Term> = list.as_list().unwrap().map(Term::from).collect();
            let outcome = match node.apply(node.name(), Mfa::new(module, function, terms)).await {
                Ok(result) => result.to_string(),
                Err(CallError::Exited(reason)) => format!("exit: {reason}"),
                Err(error) => error.to_string(),
            };
            assert_eq!(outcome, expected, "{module}:{function} of {args}");
        }
        node.stop().await;
    }
}
