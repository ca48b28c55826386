//! What the compiler says about common mistakes. Each program also compiles once it takes the advice.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;

/// The library's metadata, as `cargo check` makes it.
static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["check", "--lib", "--no-default-features", "--offline", "--message-format=json"]);
    let checked = cargo.current_dir(env!("CARGO_MANIFEST_DIR")).output().unwrap();
    assert!(checked.status.success(), "{}", String::from_utf8_lossy(&checked.stderr));
    let messages = serde_json::Deserializer::from_slice(&checked.stdout).into_iter::<Value>();
    let mut artifacts = messages.map(Result::unwrap).filter(|it| it["filenames"].is_array());
    let ours = artifacts.find(|artifact| artifact["target"]["name"] == "trapline").unwrap();
    ours["filenames"][0].as_str().unwrap().into()
});

/// The compiler's errors, if it has any.
fn errors(program: &str) -> Option<String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("program.rs"), format!("use trapline::*;\n{program}")).unwrap();
    let mut rustc = Command::new(std::env::var_os("RUSTC").unwrap_or("rustc".into()));
    rustc.args([
        "--edition=2024",
        "--crate-type=lib",
        "--emit=metadata",
        "-Awarnings",
        "program.rs",
    ]);
    rustc.arg(format!("--extern=trapline={}", LIBRARY.display()));
    rustc.arg(format!("-Ldependency={}", LIBRARY.parent().unwrap().display()));
    let compiled = rustc.current_dir(folder.path()).output().unwrap();
    (!compiled.status.success()).then(|| String::from_utf8(compiled.stderr).unwrap())
}

/// `program` must fail with all of `advice`, and compile once `wrong` is replaced with `right`.
#[track_caller]
fn assert_advises(program: &str, advice: &[&str], (wrong, right): (&str, &str)) {
    let said = errors(program).expect("this should not compile");
    for words in advice {
        assert!(said.contains(words), "{words:?} is not in:\n{said}");
    }
    if let Some(said) = errors(&program.replace(wrong, right)) {
        panic!("the advice doesn't help:\n{said}");
    }
}

#[test]
fn a_call_to_a_server_points_to_ask() {
    for request in ["Request::Get", "|reply| Request::Add(1, reply)"] {
        let program = format!(
            "enum Request {{ Get(Reply<u64>), Add(u64, Reply<u64>) }}
             async fn client(server: Addr<ServerMessage<Request, Never, Never>>) -> u64 {{
                 server.call({request}).await.unwrap()
             }}"
        );
        let advice = ["can't be called with `Request`", "write `.ask(..)` instead of `.call(..)`"];
        assert_advises(&program, &advice, (".call", ".ask"));
    }
}

#[test]
fn a_lock_held_in_a_loop_points_to_no_preempt() {
    let body = "{
        let mut total = TOTAL.lock().unwrap();
        for n in 0..10 { *total += n; }
    }";
    for function in [
        format!("#[process] async fn add() {body}"),
        format!("#[preemptible] async fn add() {body} #[process] async fn run() {{ add().await }}"),
        format!("#[export] async fn add() {body}"),
    ] {
        let program =
            format!("static TOTAL: std::sync::Mutex<u64> = std::sync::Mutex::new(0);\n{function}");
        let advice = ["put `#[no_preempt]` on the loop", "MutexGuard<'_, u64>", "for n in 0..10"];
        assert_advises(&program, &advice, ("for n", "#[no_preempt] for n"));
    }
}

#[test]
fn a_closure_without_serde_points_to_local() {
    let closure = "|p: Process<Job>| async move { p.receive().await; }";
    for spawn in ["node.spawn(CODE)", "node.spawner().spawn(CODE)", "Child::process(|| CODE)"] {
        let spawn = spawn.replace("CODE", closure);
        let program = format!("struct Job(std::fs::File); fn start(node: Node) {{ {spawn}; }}");
        let advice = ["needs serde, and `Job` has none", "`trapline::local(|p| ..)`"];
        assert_advises(&program, &advice, (closure, &format!("local({closure})")));
    }
}
