//! Agreement with a real OTP, which must be `erl` on `PATH`.

use std::io::Write;
use std::process::{self, Command};
use std::{env, fs, io};

use proptest::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use trapline_term::{Binary, Term, TermRef, View, etf};

use crate::generate::{any_term, encoding, mutated, noise, pair, samples};
use crate::{decode, encode, term, text};

/// Maps an Erlang fun over the cases, or gives `None` if there is no OTP.
fn ask<Case: Serialize, Answer: DeserializeOwned>(
    name: &str,
    fun: &str,
    cases: &[Case],
) -> Option<Vec<Answer>> {
    let file = format!("{}/{name}-{}.etf", env!("CARGO_TARGET_TMPDIR"), process::id());
    fs::write(&file, etf::to_vec(cases, etf::Limits::default()).unwrap()).unwrap();
    let script = format!(
        "Parse = fun(Text) ->
             {{ok, Tokens, _}} = erl_scan:string(unicode:characters_to_list(Text) ++ \"\\n.\"),
             {{ok, Term}} = erl_parse:parse_term(Tokens),
             Term
         end,
         File = os:getenv(\"CASES\"),
         {{ok, Cases}} = file:read_file(File),
         ok = file:write_file(File, term_to_binary(lists:map({fun}, binary_to_term(Cases)))),
         halt()."
    );
    let run = Command::new("erl")
        .args(["-noshell", "+S1", "+pc", "unicode", "-eval", &script])
        .envs([("CASES", &*file), ("ERL_CRASH_DUMP_SECONDS", "0")])
        .output();
    let answers = fs::read(&file).unwrap();
    fs::remove_file(&file).unwrap();
    match run {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            assert_ne!(env::var("CI").as_deref(), Ok("true"), "CI needs OTP 29: no `erl` on PATH");
            #[expect(clippy::explicit_write, reason = "the harness hides what `eprintln!` writes")]
            writeln!(io::stderr(), "SKIPPED otp::{name}: no `erl` on PATH").unwrap();
            None
        }
        run => {
            let run = run.unwrap();
            let output = String::from_utf8_lossy(&[run.stdout, run.stderr].concat()).into_owned();
            assert!(run.status.success(), "erl failed (is it OTP 29?): {output:.2000}");
            let answers: Vec<Answer> = etf::from_vec(answers, etf::Limits::default()).unwrap();
            assert_eq!(answers.len(), cases.len());
            Some(answers)
        }
    }
}

fn binary(term: &Term) -> Binary {
    encode(term).into()
}

#[test]
fn encodings_agree_both_ways() {
    let mut terms = samples(any_term(), 1500);
    terms.extend([65_535, 65_536].map(|len| Term::list(vec![Term::from(7); len])));
    let fun = "fun(B) ->
        T = binary_to_term(B),
        Options = [[], [compressed], [{minor_version, 0}], [{minor_version, 1}]],
        {term_to_binary(T, [deterministic]), [term_to_binary(T, O) || O <- Options]}
    end";
    let cases: Vec<_> = terms.iter().map(binary).collect();
    let Some(answers) = ask::<_, (Binary, Vec<Binary>)>("encodings", fun, &cases) else { return };
    for (term, (canonical, others)) in terms.iter().zip(answers) {
        assert_eq!(canonical, binary(term), "{term}");
        for bytes in others {
            assert_eq!(decode(&bytes).as_ref(), Ok(term));
        }
    }
}

#[test]
fn the_same_bytes_are_accepted() {
    let mut cases = samples(prop_oneof![mutated(encoding()), noise()], 6000);
    cases.extend(crate::external::unusual_encodings().into_iter().map(|(bytes, _)| bytes));
    // OTP 29.0.1 dies of an empty bitstring.
    cases.retain(|bytes| !bytes.windows(6).any(|window| window == [77, 0, 0, 0, 0, 0]));
    let cases: Vec<Binary> = cases.into_iter().map(Binary::from).collect();
    let fun = "fun(B) ->
        try binary_to_term(B, [used]) of
            {T, Used} when Used =:= byte_size(B) -> term_to_binary(T);
            _ -> undefined
        catch error:_ -> undefined end
    end";
    let Some(answers) = ask::<_, Option<Binary>>("acceptance", fun, &cases) else { return };
    assert!(answers.iter().flatten().count() > 500);
    for (bytes, theirs) in cases.iter().zip(answers) {
        let (ours, theirs) = (decode(bytes), theirs.map(|bytes| decode(&bytes).unwrap()));
        assert_eq!(ours.is_ok(), theirs.is_some(), "{:?} gave {ours:?}", &bytes[..]);
        // OTP fills in some of a fun from the first one that it saw with the same index.
        if let Ok(ours) = ours
            && !has_part(ours.as_ref(), |view| matches!(view, View::Fun(_)))
        {
            assert_eq!(Some(ours), theirs, "{:?}", &bytes[..]);
        }
    }
}

#[test]
fn orders_agree() {
    let pairs = samples(pair(), 3000);
    let fun = "fun({X, Y}) ->
        {A, B} = {binary_to_term(X), binary_to_term(Y)},
        Order = fun(P, Q) -> if P < Q -> -1; P == Q -> 0; true -> 1 end end,
        {Order(A, B), Order(#{A => 0}, #{B => 0}), A =:= B}
    end";
    let cases: Vec<_> = pairs.iter().map(|(a, b)| (binary(a), binary(b))).collect();
    let Some(answers) = ask::<_, (i8, i8, bool)>("orders", fun, &cases) else { return };
    for ((a, b), theirs) in pairs.iter().zip(answers) {
        assert_eq!((a.compare(b) as i8, a.cmp(b) as i8, a == b), theirs, "{a} against {b}");
    }
}

#[test]
fn text_agrees_both_ways() {
    let mut terms = samples(any_term(), 3000);
    terms.retain(|term| !has_part(term.as_ref(), prints_differently));
    assert!(terms.len() > 500);
    let fun = r#"fun({B, Text}) ->
        T = binary_to_term(B),
        {unicode:characters_to_binary(io_lib:format("~0tkp", [T])), Parse(Text) =:= T}
    end"#;
    let cases: Vec<_> = terms.iter().map(|term| (binary(term), term.to_string())).collect();
    let Some(answers) = ask::<_, (String, bool)>("text", fun, &cases) else { return };
    for (ours, (printed, read_back)) in terms.iter().zip(answers) {
        assert_eq!(ours.to_string(), printed);
        assert!(read_back, "{ours}");
    }
}

#[test]
fn literals_mean_the_same() {
    let cases: Vec<_> = text::LITERALS.iter().map(|(literal, _)| *literal).collect();
    let Some(answers) = ask::<_, Term>("literals", "Parse", &cases) else { return };
    for (literal, theirs) in cases.iter().zip(answers) {
        assert_eq!(term(literal), theirs, "{literal}");
    }
}

/// Terms that OTP can't read back, and lists that it takes for text only under `+pc unicode`.
fn prints_differently(view: &View<'_>) -> bool {
    match view {
        View::Pid(_) | View::Port(_) | View::Ref(_) | View::Fun(_) | View::Record(_) => true,
        // OTP doesn't quote and escape these names as it does other atoms.
        View::Export(fun) => [fun.module(), fun.function()]
            .iter()
            .any(|name| !format!("{name:?}").bytes().all(|byte| byte.is_ascii_lowercase())),
        View::List(list) => {
            let codes =
                list.clone().map(|item| item.as_int().filter(|code| (0..0x11_0000).contains(code)));
            codes
                .collect::<Option<Vec<_>>>()
                .is_some_and(|codes| codes.iter().any(|&code| code > 255))
        }
        _ => false,
    }
}

fn has_part(term: TermRef<'_>, wanted: fn(&View<'_>) -> bool) -> bool {
    let search = |part| has_part(part, wanted);
    wanted(&term.view())
        || match term.view() {
            View::Tuple(elements) => elements.iter().copied().any(search),
            View::Map(map) => map.iter().any(|(key, value)| search(key) || search(value)),
            View::Record(record) => record.fields().any(|(_, value)| search(value)),
            View::List(mut list) => {
                list.any(search) || (!list.rest().is_nil() && search(list.rest()))
            }
            _ => false,
        }
}
