//! The text form.

use proptest::prelude::*;
use trapline_term::{Atom, Pid, Ref, Term};

use crate::allocation::measure;
use crate::generate::{any_term, mutated};
use crate::{encode, term};

/// Erlang's syntax, and how each prints.
pub(crate) const LITERALS: &[(&str, &str)] = &[
    ("[1_000, +7, - 7, 16#fF, 2#1010_1010, 36#z, 007]", "[1000,7,-7,255,170,35,7]"),
    ("{1.5e3, 1.0E-2, 1_0.2_5, -0.0, 100.0, 0.00001}", "{1.5e3,0.01,10.25,-0.0,100.0,1.0e-5}"),
    ("{2#0.011, 16#f.8#e1, 2#1.0#e-3}", "{0.375,248.0,0.125}"),
    ("-340282366920938463463374607431768211456", "-340282366920938463463374607431768211456"),
    (
        r"{$a, $ , $%, $\n, $\s, $\x41, $\x{436}, $\101, $\^a, $\^?, $ж, -$a}",
        "{97,32,37,10,32,65,1078,65,1,127,1078,-97}",
    ),
    (r#""a\tb" "\"c\\" % a comment"#, r#""a\tb\"c\\""#),
    ("\"ж\"", "[1078]"),
    ("[a | [b | []]]", "[a,b]"),
    ("[97, 98 | c]", "[97,98|c]"),
    (
        r"{'ok', 'A b', 'it\'s', 'end', '', é@ß, '\0\d', funny}",
        r"{ok,'A b','it\'s','end','',é@ß,'\000\d',funny}",
    ),
    ("#{b => 1,\r\n  a => 2, b => 3}", "#{a => 2,b => 3}"),
    ("fun lists : map / 2", "fun lists:map/2"),
    (r#"<<"a" "b", $c, 100>>"#, r#"<<"abcd">>"#),
    (
        r#"{<<>>, <<"é">>, <<"é"/utf8>>, <<1078/utf8>>}"#,
        r#"{<<>>,<<"é">>,<<"é"/utf8>>,<<"ж"/utf8>>}"#,
    ),
    (r#"~"ж\n""#, r#"<<"ж\n"/utf8>>"#),
    ("<<256, -1, 258:16, 258:16/little, 1:2/unit:8>>", "<<0,255,1,2,2,1,0,1>>"),
    ("<<1:1, -2:12/little-signed, 0:0, 5:70>>", "<<255,120,0,0,0,0,0,0,0,0,5:3>>"),
    ("<<1.5/float, 2:32/float-little>>", "<<63,248,0,0,0,0,0,0,0,0,0,64>>"),
    (r#"<<"😀"/utf16-little, "a"/utf32, "ab":16>>"#, "<<61,216,0,222,0,0,0,97,0,97,0,98>>"),
];

#[test]
fn literals_parse_and_print() {
    for (literal, printed) in LITERALS {
        assert_eq!(term(literal).to_string(), *printed);
        assert_eq!(term(&format!("\u{feff}{literal}\n.\n")), term(literal));
    }
}

#[test]
fn identifiers_print_all_that_they_hold() {
    for text in [
        "<a@127.0.0.1:7400.85.0.1699>",
        "<'odd name'.4294967295.1.0>",
        "#Ref<a@10.0.0.1.5/3.2.1>",
        "#Port<a@host.18446744073709551615.5>",
        "#Fun<m,1,2,16#ABC,2,77,<a@host.1.0.5>,<<1>>>",
        "#m:r{b = 1,a = #m:s/private{}}",
    ] {
        assert_eq!(term(text).to_string(), text);
    }
    let pid = Pid::new(Atom::new("a@h").unwrap(), 2 << 32 | 1, 3);
    assert_eq!(" <a@h.1.2.3>\n".parse(), Ok(pid));
    assert_eq!(format!("[{pid:<13}][{pid:>13}]"), "[<a@h.1.2.3>  ][  <a@h.1.2.3>]");
    assert_eq!("#Ref<a@h.3/2.1>".parse::<Ref>().unwrap().words(), [1, 2]);
}

#[test]
fn errors_give_the_place_and_the_cause() {
    for (text, error) in [
        ("", "1: expected a term, but the text ends"),
        ("{é,}", "4: expected a term, found `}`"),
        ("[1 2]", "4: expected `,` or `]`, found `2`"),
        ("[1|2,3]", "5: expected `]`, found `,`"),
        ("#{a}", "4: expected `=>`, found `}`"),
        ("ok \u{7f}", r"4: expected nothing more, found `\d`"),
        ("{\"abc}", "2: this `\"` is never closed"),
        (r"'\x{D800}'", "2: this escape is no character"),
        ("Hello", "1: a term has no variables; an atom that starts like this needs single quotes"),
        ("\"\"\"\na\n\"\"\"", r"1: triple-quoted strings aren't supported; use \n"),
        ("37#1", "1: a base is from 2 to 36"),
        ("1.0e999", "1: this float is out of range"),
        ("<0.85.0>", "2: a pid is <Node.Number.Serial.Creation>"),
        ("<<\"ж\">>", "3: this string isn't Latin-1; add /utf8 after it"),
        ("<<0:4000000000>>", "3: this size is too large for a binary in text"),
        (&"a".repeat(256), "1: an atom has at most 255 characters"),
        (&"9".repeat(1_300_000), "1: this integer is larger than Erlang allows"),
    ] {
        assert_eq!(
            text.parse::<Term>().unwrap_err().to_string(),
            format!("line 1, column {error}")
        );
    }
    let error = "{a,\n é ?}".parse::<Term>().unwrap_err();
    assert_eq!((error.line(), error.column(), error.offset()), (2, 4, 8));
}

#[test]
fn a_long_integer_survives() {
    let digits = "1234567890".repeat(2000);
    assert!(term(&digits).to_string() == digits);
}

#[test]
fn text_that_could_fool_a_terminal_is_escaped() {
    assert_eq!(Term::from("a\x1b[2J\r\n\u{202e}").to_string(), r#"<<"a\e[2J\r\n\x{202E}"/utf8>>"#);
}

#[test]
fn a_precision_costs_only_what_it_shows() {
    let huge = [
        (Term::from("ж".repeat(100_000)), "<<\"жжжжжжж..."),
        (Term::list(vec![Term::from(1); 100_000]), "[1,1,1,1,1..."),
        (Term::charlist(&"a".repeat(100_000)), "\"aaaaaaaaa..."),
        (term(&format!("16#{}", "F".repeat(100_000))), "16#FFFFFFF..."),
        (term("{1,2,3,45}"), "{1,2,3,45}"),
    ];
    for (term, clipped) in huge {
        let (text, allocated) = measure(|| format!("{term:.10}"));
        assert_eq!(text, clipped);
        assert!(allocated < 1000);
    }
}

proptest! {
    #[test]
    fn any_term_survives(original in any_term()) {
        let text = original.to_string();
        prop_assert!(!text.contains(char::is_control));
        prop_assert_eq!(encode(&term(&text)), encode(&original));
    }

    #[test]
    fn any_text_parses_or_fails(
        text in prop_oneof![
            r##"([-+{}\[\]<>#|,.:/$%'"\\^_ 0-9aefxж~]|<<|>>|=>|fun |#Ref<|#Fun<|utf8|float){0,12}"##,
            mutated(any_term().prop_map(|term| term.to_string().into_bytes()))
                .prop_map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
        ]
    ) {
        match text.parse::<Term>() {
            Ok(parsed) => prop_assert_eq!(term(&parsed.to_string()), parsed),
            Err(error) => prop_assert!(text.is_char_boundary(error.offset())),
        }
    }
}
