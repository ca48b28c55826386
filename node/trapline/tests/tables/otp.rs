//! Asking a real OTP, which must be `erl` on `PATH`.

use std::io::{self, Write};
use std::process::Command;
use std::{env, fs};

use trapline::Term;
use trapline::term::{from_bytes, to_bytes};

/// Maps an Erlang fun over the cases, or gives `None` if there is no OTP. The fun may call `Try`,
/// which turns an error into the atom `badarg`.
pub(crate) fn ask(fun: &str, cases: &[Term]) -> Option<Vec<Term>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, to_bytes(&cases).unwrap()).unwrap();
    let script = format!(
        "Try = fun(F) -> try F() catch error:_ -> badarg end end,
         File = os:getenv(\"CASES\"),
         {{ok, Cases}} = file:read_file(File),
         ok = file:write_file(File, term_to_binary(lists:map({fun}, binary_to_term(Cases)))),
         halt()."
    );
    let mut erl = Command::new("erl");
    erl.args(["-noshell", "+S1", "-eval", &script]);
    match erl.env("CASES", file.path()).env("ERL_CRASH_DUMP_SECONDS", "0").output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            assert_ne!(env::var("CI").as_deref(), Ok("true"), "CI needs OTP 29: no `erl` on PATH");
            #[expect(clippy::explicit_write, reason = "the harness hides what `eprintln!` writes")]
            writeln!(io::stderr(), "SKIPPED a comparison of tables: no `erl` on PATH").unwrap();
            None
        }
        run => {
            let run = run.unwrap();
            let output = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
            assert!(run.status.success(), "erl failed (is it OTP 29?): {output:.2000}");
            let answers: Vec<Term> = from_bytes(&fs::read(&file).unwrap()).unwrap();
            assert_eq!(answers.len(), cases.len());
            Some(answers)
        }
    }
}

/// Fails with the first few differences, if there are any.
#[track_caller]
pub(crate) fn assert_none(differences: &[String]) {
    let first = &differences[..differences.len().min(15)];
    assert!(first.is_empty(), "{} differ from OTP:\n{}", differences.len(), first.join("\n"));
}
