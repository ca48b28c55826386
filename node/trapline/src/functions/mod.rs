//! The functions that every node has. Those named after OTP's give OTP's results.

mod builtins;
mod demo;
pub(crate) mod entities;
mod erlang;
mod membership;
mod net_adm;
mod timer;
mod via;

use crate::{Process, atom};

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
