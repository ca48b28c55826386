//! Asking a real OTP, which must be `erl` on `PATH`.

use std::io::{self, Write};
use std::process::Command;
use std::{env, fs};

use trapline::term::to_bytes;
use trapline::{Node, Term, blocking};
use trapline_term::etf;

use crate::support::Call;

const SCRIPT: &str = r#"
    File = os:getenv("CALLS"),
    {ok, Calls} = file:read_file(File),
    Apply = fun({M, F, Args}) ->
        try {ok, apply(binary_to_atom(M), binary_to_atom(F), Args)}
        catch error:Reason -> {error, Reason}
        end
    end,
    ok = file:write_file(File, term_to_binary(lists:map(Apply, binary_to_term(Calls)))),
    halt().
"#;

/// OTP's [outcome](Call::outcome) for each call, or `None` if there is no OTP.
pub(crate) async fn ask(calls: &[Call]) -> Option<Vec<Term>> {
    let calls: Vec<_> = calls.iter().map(|c| (c.module, c.function, c.args.clone())).collect();
    blocking(move || {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, to_bytes(&calls).unwrap()).unwrap();
        let mut erl = Command::new("erl");
        erl.args(["-noshell", "+S1", "-eval", SCRIPT]).env("CALLS", file.path());
        match erl.env("ERL_CRASH_DUMP_SECONDS", "0").output() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                assert_ne!(env::var("CI").as_deref(), Ok("true"), "CI needs OTP 29 on PATH");
                #[expect(clippy::explicit_write, reason = "the harness hides `eprintln!`")]
                writeln!(io::stderr(), "SKIPPED a comparison with OTP: no `erl` on PATH").unwrap();
                None
            }
            run => {
                let run = run.unwrap();
                let output = [run.stdout, run.stderr].concat();
                assert!(run.status.success(), "erl: {:.2000}", String::from_utf8_lossy(&output));
                let (max_size, max_decoded_size) = (usize::MAX, usize::MAX);
                let limits = etf::Limits { max_size, max_decoded_size, ..Default::default() };
                let outcomes: Vec<Term> = etf::from_vec(fs::read(&file).unwrap(), limits).unwrap();
                assert_eq!(outcomes.len(), calls.len());
                Some(outcomes)
            }
        }
    })
    .await
}

/// Asserts that each call has the same outcome here as on OTP.
pub(crate) async fn assert_agrees(node: &Node, calls: &[Call]) {
    assert_agrees_on(node, calls, |outcome| outcome).await;
}

/// Asserts the same of the part of each outcome that `essence` keeps.
pub(crate) async fn assert_agrees_on(node: &Node, calls: &[Call], essence: fn(Term) -> Term) {
    // Ours come first, since reading OTP's creates the atoms in them.
    let mut ours = Vec::new();
    for call in calls {
        ours.push(essence(call.outcome(node).await));
    }
    let Some(theirs) = ask(calls).await else { return };
    let mut differences = Vec::new();
    for ((call, ours), theirs) in calls.iter().zip(ours).zip(theirs.into_iter().map(essence)) {
        if ours != theirs {
            differences.push(format!("{call} gives {ours:.150}, but on OTP {theirs:.150}"));
        }
    }
    let (count, total) = (differences.len(), calls.len());
    differences.truncate(30);
    assert!(count == 0, "{count} of {total} differ:\n{}", differences.join("\n"));
}
