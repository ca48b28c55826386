//! Asking a real OTP, which must be on `PATH`.

use std::io::{self, Write};
use std::process::Command;
use std::{env, fs};

use serde::Serialize;
use trapline::Term;
use trapline::term::to_bytes;
use trapline_term::etf;

/// Runs one of OTP's programs, which must succeed. Without it this is `None`, but CI fails.
pub(crate) fn run(command: &mut Command) -> Option<()> {
    let program = command.get_program().display().to_string();
    match command.env("ERL_CRASH_DUMP_SECONDS", "0").output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            assert_ne!(env::var("CI").as_deref(), Ok("true"), "CI needs `{program}` on PATH");
            #[expect(clippy::explicit_write, reason = "the harness hides what `eprintln!` writes")]
            writeln!(io::stderr(), "SKIPPED a test with OTP: no `{program}` on PATH").unwrap();
            None
        }
        run => {
            let run = run.unwrap();
            let output = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
            assert!(run.status.success(), "{program} failed (is it OTP 29?): {output:.2000}");
            Some(())
        }
    }
}

/// Maps an Erlang fun over the cases, or gives `None` if there is no OTP. The fun may call `Try`,
/// which turns an error into the atom `badarg`.
pub(crate) fn ask(fun: &str, cases: &[impl Serialize]) -> Option<Vec<Term>> {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, to_bytes(&cases).unwrap()).unwrap();
    let script = format!(
        "Try = fun(F) -> try F() catch error:_ -> badarg end end,
         File = os:getenv(\"CASES\"),
         {{ok, Cases}} = file:read_file(File),
         ok = file:write_file(File, term_to_binary(lists:map({fun}, binary_to_term(Cases)))),
         halt()."
    );
    run(Command::new("erl").args(["-noshell", "+S1", "-eval", &script]).env("CASES", file.path()))?;
    let (max_size, max_decoded_size) = (usize::MAX, usize::MAX);
    let limits = etf::Limits { max_size, max_decoded_size, ..Default::default() };
    let answers: Vec<Term> = etf::from_vec(fs::read(&file).unwrap(), limits).unwrap();
    assert_eq!(answers.len(), cases.len());
    Some(answers)
}

/// Fails with the first few differences, if there are any.
#[track_caller]
pub(crate) fn assert_none(differences: &[String]) {
    let first = &differences[..differences.len().min(15)];
    assert!(first.is_empty(), "{} differ from OTP:\n{}", differences.len(), first.join("\n"));
}
