use std::fs;
use std::time::Duration;

use super::file::File;
use super::keys::KEYS;
use super::*;
use crate::{Cookie, LowPriority, logging};

fn layers(file: &str, flags: &[(&str, Option<&str>)]) -> Result<Layers, ConfigError> {
    let file = File { path: Path::new("etc/node.toml"), text: file }.parse(Sections::NONE)?;
    Ok(Layers(vec![file, Layer::flags(flags)]))
}

fn parse(file: &str) -> Result<(NodeBuilder, logging::Options), ConfigError> {
    let layers = layers(file, &[])?;
    Ok((layers.apply(NodeBuilder::new())?, logging::Options::from_config(&layers)?))
}

fn with_flag(file: &str, key: &str, value: &str) -> Result<NodeBuilder, ConfigError> {
    layers(file, &[(key, Some(value))])?.apply(NodeBuilder::new())
}

/// The reference without the `#` of the lines that start with `prefix` and then a setting.
fn uncommented(prefix: &str) -> String {
    let is_setting =
        |rest: &&str| rest.starts_with(|c: char| c.is_lowercase() || "[\"".contains(c));
    let lines = REFERENCE.lines().filter_map(|line| line.strip_prefix(prefix).filter(is_setting));
    lines.flat_map(|line| [line, "\n"]).collect()
}

#[test]
fn the_repository_has_the_reference_config() {
    let crate_folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    // A packaged crate has no `config/` to compare with.
    if !crate_folder.join("Cargo.toml.orig").exists() {
        let copy = fs::read_to_string(crate_folder.join("../../config/node.toml")).unwrap();
        assert_eq!(copy, REFERENCE);
    }
}

#[test]
#[cfg(feature = "erlang")]
fn the_reference_shows_the_real_defaults() {
    let (shown, log) = parse(&uncommented("#")).unwrap();
    let network = trapline_dist::Config::new(Cookie::new("-"));
    let defaults = NodeBuilder::new()
        .reductions(2000)
        .lease(NodeBuilder::new().entities.lease())
        .silence_timeout(network.silence_timeout)
        .net_ticktime(trapline_dist::erlang::Config::NET_TICKTIME)
        .max_atoms(trapline_term::atom_limit())
        .max_peers(network.max_peers)
        .max_admin_clients(network.max_admin_clients)
        .max_pending_handshakes(network.max_pending_handshakes)
        .handshake_timeout(network.handshake_timeout);
    assert_eq!(format!("{shown:?}"), format!("{defaults:?}"));
    assert_eq!(
        format!("{:?}", shown.checked_settings()),
        format!("{:?}", NodeBuilder::new().checked_settings())
    );
    assert_eq!(log.is_json, Some(false));
}

#[test]
fn the_reference_has_every_key_with_a_value_that_works() {
    let everything = uncommented("") + &uncommented("#") + &uncommented("#   ");
    assert_eq!(parse(&everything).unwrap().0.name.as_deref(), Some("trapline@127.0.0.1"));
    for key in KEYS {
        let setting = format!("{key} = ");
        assert!(everything.lines().any(|line| line.starts_with(&setting)), "{setting}");
    }
}

/// The tests above hold the reference to the keys and their defaults.
#[test]
fn the_listing_of_the_config_is_current() {
    let defaults = uncommented("#");
    let lines = |key: &&str| {
        let setting = format!("{key} = ");
        let default = defaults.lines().filter(|line| line.starts_with(&setting));
        let default: String = default.map(|line| format!("    {line} by default\n")).collect();
        format!("{key}, or {}\n{default}", layer::variable(key))
    };
    let mut entries: Vec<_> = KEYS.iter().map(lines).collect();
    entries.sort();
    let examples = defaults.clone() + &uncommented("#   ");
    let tables = examples.lines().filter(|line| line.starts_with('['));
    entries.extend(tables.map(|table| format!("{table}\n")));
    crate::api_listing::check("config.txt", &entries.concat());
}

#[test]
fn each_key_reaches_its_own_setting() {
    let text = r#"
        name = "a@h"
        listen = "[::]:1"
        cookie_file = "clé"
        stop_timeout = "1m 30s"
        schedulers = 3
        reductions = 1_000
        low_priority = "weighted"
        hog_warning = "2s"
        busy_wait = "7us"
        path = ["ebin", "/deps"]
        otp_root = "otp"
        collect_always = true
        erlang = true
        erlang_port = 4370
        erlang_nodes = ["e@h"]
        erlang_cookie_file = "erl"
        net_ticktime = "6s"
        max_reassembly = "3 MiB"
        seeds = ["a@h", "b@h:1"]
        roles = ["web", "carts"]
        store = "sqlite:/var/entities.db"
        lease = "9s"
        connect_trap = "3s"
        connect_timeout = "4 s"
        silence_timeout = "5s"
        outbound_buffer = 0x100
        max_message_size = "1.5 MiB"
        max_decoded_size = "2 MiB"
        max_nesting = 20
        max_atoms = 10_000
        max_processes = 100
        max_peers = 6
        max_admin_clients = 7
        max_pending_handshakes = 8
        handshake_timeout = "9s"
        metrics = "h:9"
        tls_ca_file = "a"
        tls_cert_file = "b"
        tls_key_file = "/c"
        addresses = { "b@h" = "nat:2" }
    "#;
    let expected = NodeBuilder::new()
        .name("a@h")
        .listen("[::]:1")
        .cookie_file("etc/clé")
        .stop_timeout(Duration::from_secs(90))
        .schedulers(3)
        .reductions(1000)
        .low_priority(LowPriority::Weighted)
        .hog_warning(Duration::from_secs(2))
        .busy_wait(Duration::from_micros(7))
        .path(["etc/ebin", "/deps"])
        .otp_root("etc/otp")
        .collect_always(true)
        .erlang(true)
        .erlang_port(4370)
        .erlang_nodes(["e@h"])
        .erlang_cookie_file("etc/erl")
        .net_ticktime(Duration::from_secs(6))
        .max_reassembly(3 << 20)
        .seeds(["a@h", "b@h:1"])
        .roles(["carts", "web"])
        .store("sqlite:/var/entities.db")
        .lease(Duration::from_secs(9))
        .connect_trap(Duration::from_secs(3))
        .connect_timeout(Duration::from_secs(4))
        .silence_timeout(Duration::from_secs(5))
        .outbound_buffer(256)
        .max_message_size(3 << 19)
        .max_decoded_size(2 << 20)
        .max_nesting(20)
        .max_atoms(10_000)
        .max_processes(100)
        .max_peers(6)
        .max_admin_clients(7)
        .max_pending_handshakes(8)
        .handshake_timeout(Duration::from_secs(9))
        .metrics("h:9")
        .tls_ca_file("etc/a")
        .tls_cert_file("etc/b")
        .tls_key_file("/c")
        .address("b@h", "nat:2");
    for text in [text, &text.replace('\n', "\r\n")] {
        assert_eq!(format!("{:?}", parse(text).unwrap().0), format!("{expected:?}"));
    }
}

#[test]
fn a_flag_replaces_the_seeds_of_the_file() {
    for (flag, seeds) in [("b@h, c@h:1,", &["b@h", "c@h:1"][..]), ("", &[])] {
        assert_eq!(with_flag("seeds = ['a@h']", "seeds", flag).unwrap().seeds, seeds);
    }
}

#[test]
fn an_error_names_the_file_the_line_and_the_key() {
    for (text, start) in [
        ("\nshedulers = 2", "2: shedulers: unknown key; did you mean schedulers?"),
        ("[adresses]", "1: adresses: unknown key; did you mean addresses?"),
        ("erlang = [true]", "1: erlang: must be true or false"),
        ("cookie = 'x'", "1: cookie: unknown key; did you mean cookie_file?"),
        ("max_peers = 99999999999999999999", "1: max_peers: must be a whole number in range"),
        ("max_peers = 1e999", "1: max_peers: the number is too large"),
        ("erlang = 2", "1: erlang: must be true or false"),
        ("log_file = false", "1: log_file: must be a string or an integer"),
        ("zebra = 1\nant = 1", "1: zebra: unknown key"),
        ("schedulers = 0", r#"1: schedulers: must be from 1 to 1024, not "0""#),
        ("max_nesting = 100000", r#"1: max_nesting: must be from 16 to 2048, not "100000""#),
        ("stop_timeout = 5", "1: stop_timeout: must be a duration with a unit"),
        ("stop_timeout = 5s", "1: stop_timeout: "),
        ("# a\rlog = 'info'", "1: carriage return must be followed by newline"),
        ("log = 'inof'", "1: log: must be a level"),
        ("listen = true", "1: listen: must be a string or an integer"),
        ("seeds = ['a@h', 'h:1']", r#"1: seeds: "h:1" is not a node name"#),
        ("seeds = [1]", "1: seeds: must be a list of strings"),
        ("name = ['a@h']", "1: name: must be a string or an integer"),
        ("[addresses]\nlog = 'info'", "2: log: must come before [addresses]"),
        ("[addresses]\n'b@h' = 'h'", "2: b@h: must be host:port"),
        (r#""a\u001b\n" = 1"#, r"1: a\u001b\n: unknown key"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.starts_with(&format!("etc/node.toml:{start}")), "{error}");
    }
}

#[test]
fn a_syntax_error_shows_a_character_that_is_hard_to_see() {
    for (text, end) in [
        ("log =\u{a0}'info'", r"at '\u{a0}'"),
        ("log = “info”", "at '“'"),
        ("log = \"info”", "expected `\"`"),
        ("l\0o\0g\0=\0", r"at '\0'"),
    ] {
        let error = parse(text).unwrap_err().to_string();
        assert!(error.ends_with(end), "{error}");
    }
}

#[test]
fn a_value_has_the_origin_and_the_folder_of_the_layer_that_gave_it() {
    let error = with_flag("max_nesting = 20", "max_nesting", "1").unwrap_err();
    assert_eq!(error.to_string(), r#"--max-nesting: must be from 16 to 2048, not "1""#);

    let node = with_flag("cookie_file = 'a'\notp_root = 'b'", "cookie_file", "c").unwrap();
    let wanted = NodeBuilder::new().cookie_file("c").otp_root("etc/b");
    assert_eq!(format!("{node:?}"), format!("{wanted:?}"));
    assert_eq!(parse("log_file = 'd'").unwrap().1.file, Some("etc/d".into()));
}

#[test]
fn a_variable_or_a_flag_takes_a_number_with_underscores() {
    let with = |value| with_flag("", "max_processes", value);
    let settings = with("1_000_000").unwrap().checked_settings().unwrap();
    assert_eq!(settings.max_processes, 1_000_000);
    assert!(["_100", "100_", "1__00"].into_iter().all(|value| with(value).is_err()));
}

#[test]
fn a_folder_in_a_list_may_have_a_colon() {
    let wanted = NodeBuilder::new().path(["etc/a:b", "/c"]);
    assert_eq!(format!("{:?}", parse("path = ['a:b', '/c']").unwrap().0), format!("{wanted:?}"));
}
