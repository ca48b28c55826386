//! Erlang's protocol over TLS, between `erl` here and OTP's.

use crate::harness::{Running, STOCK};
use crate::support::{Host, wait_for};

/// The flags of a node that shows the certificate in the folder `own`, and trusts the CA of `ours`.
fn flags(host: &Host, own: &str, more: &str) -> Vec<String> {
    let options = format!(
        r#"{more} {{certfile, "{own}/node.pem"}}, {{keyfile, "{own}/node.key"}},
        {{cacertfile, "ours/ca.pem"}}, {{verify, verify_peer}}"#
    );
    let text = format!(
        r#"[{{server, [{options}]}}, {{client, [{options}, {{server_name_indication, "trapline"}}]}}]."#
    );
    let file = host.cluster.file(&format!("{own}{}.conf", more.len()), text);
    ["-proto_dist", "inet_tls", "-ssl_dist_optfile", &file].map(str::to_owned).into()
}

fn start_otp(host: &Host, alive: &str, flags: &[String]) -> Running {
    host.start_otp(alive, &Vec::from_iter(flags.iter().map(String::as_str)), "ok")
}

fn start(host: &Host, flags: &[String], script: &str) -> Running {
    let mut erl = host.cluster.command(&["erl", "-noinput", "-name", "t@127.0.0.1"]);
    erl.args(["-kernel", "inet_dist_use_interface", "{127,0,0,1}", "-eval", script]).args(flags);
    host.cluster.launch(erl)
}

fn pings(host: &Host, alive: &str, flags: &[String], answer: &str) {
    let name = format!("{alive}@127.0.0.1");
    let flags = Vec::from_iter(flags.iter().map(String::as_str).chain(["-name", &name]));
    crate::passes_as(host, &flags, &format!("{answer} = net_adm:ping('t@127.0.0.1')"));
}

#[test]
fn each_side_dials_the_other_and_only_the_cas_certificates_get_in() {
    let Some(host) = Host::of(STOCK) else { return };
    for folder in ["ours", "foreign"] {
        host.cluster.ok(&["init", folder]);
    }
    let (ours, foreign) = (flags(&host, "ours", ""), flags(&host, "foreign", ""));
    let newer = flags(&host, "ours", "{versions, ['tlsv1.3']},");
    let both = flags(&host, "ours", "{versions, ['tlsv1.2', 'tlsv1.3']},");
    let _peers = [start_otp(&host, "good", &ours), start_otp(&host, "bad", &foreign)];
    let script = r#"pang = net_adm:ping('bad@127.0.0.1'), Large = rand:bytes(1 bsl 20),
        [Large] = erpc:call('good@127.0.0.1', lists, reverse, [[Large]]), io:format("ready~n")."#;
    let node = start(&host, &both, script);
    wait_for(&node, "ready");
    pings(&host, "a", &ours, "pong");
    pings(&host, "b", &newer, "pong");
    pings(&host, "c", &foreign, "pang");
    pings(&host, "d", &[], "pang");
    assert!(host.cluster.ok(&["ps", "t@127.0.0.1"]).contains("kernel_sup"));
}

#[test]
fn an_option_that_is_not_supported_is_refused_by_name() {
    let Some(host) = Host::of(STOCK) else { return };
    let mut node = start(&host, &flags(&host, "ours", "{crl_check, true},"), "halt().");
    assert!(!node.wait().success());
    assert!(node.stderr().contains("the TLS option crl_check"), "{}", node.stderr());
}
