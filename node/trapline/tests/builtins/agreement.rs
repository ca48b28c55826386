//! Every built-in against a real OTP, on each combination of edge and bad arguments.

use trapline::Term;
use trapline::term::{TermRef, View};

use crate::otp::{ask, assert_agrees, assert_agrees_on};
use crate::support::{Call, alone, term, terms};

/// One of each type, for an argument that should be something else.
const ODD: &str = "[a, 1, -1, 1.0, {}, #{}, <<1:3>>, 100000000000000000000, fun a:b/1]";

const LISTS: &str = "[[], [1], [1.0], [0.0, -0.0], [-0.0], [a, b, a, 1, a], [a, a], [a | b],
    [a, 1 | b], [a, b, 1 | c], [[1], [1.0], {1}, {1.0}, #{1 => 1}], [{1}, [1], <<1>>, #{1 => 1.0}],
    [{a, 1}, {1.0, b}, {}, {1, c}, {{1.0}}, a], [{a} | b], [100000000000000000000, {1.0e20}], <<>>]";

const IODATA: &str = r#"[<<>>, <<"abc">>, [], "abc", [0, 255], [256], [-1], [[[]]], [1 | <<2>>],
    [[1 | <<2>>], [[], <<>>, [<<3, 4>>]], 5 | <<6>>], [1 | 2], [[1 | 2]], [a], [1 | a], [1.0], [{}],
    [<<1:4>>, <<1:4>>], [1 | <<1:1>>], [100000000000000000000]]"#;

const CHARDATA: &str = "[<<>>, [], [97, 233, 8364, 128512], <<97, 195, 169, 240, 159, 152, 128>>,
    [65534, 65535, 1114111], [1114112], [-1], [100000000000000000000], [97, 55296, 98],
    [[97, [57343], 98], 99 | <<1>>], [1, [256, 2], 3], <<97, 255, 98>>, [<<97, 255, 98>>, 99],
    [97 | <<255, 1>>], [[1 | <<255>>], 2], [<<226>>, [<<130>>, []], <<>> | <<172>>], [<<226>>, 97],
    [<<97, 226>>, [<<130>>, <<97, 98>>], 98], [<<226>>, <<130>>], <<97, 226, 130>>, <<226, 97>>,
    <<224, 128>>, <<237, 160, 128>>, <<192>>, <<192, 128>>, <<244, 144, 128, 128>>, <<248>>, <<128>>,
    <<0, 97, 216, 61, 222, 0>>, <<97, 0, 61, 216, 0, 222>>, [<<216>>, <<61, 222>>, <<0>>],
    <<0, 97, 216>>, <<0, 97, 220, 0, 0, 1>>, <<0, 1, 246, 0>>, <<0, 246, 1, 0>>, <<0, 17, 0, 0>>,
    <<0, 0, 0>>, [a], [97 | 98], [1.0], [<<1:3>>], 97, <<1:3>>]";

const ENCODINGS: &str =
    "[latin1, unicode, utf8, utf16, {utf16, little}, {utf32, big}, {utf32, little}]";

/// A call for each way to take one argument from each of the lists.
fn product(name: &'static str, choices: &[&[&str]]) -> Vec<Call> {
    let mut combinations = vec![Vec::new()];
    for lists in choices {
        let choice: Vec<Term> = lists.iter().flat_map(|list| terms(list)).collect();
        let extended = |args: Vec<Term>| {
            choice.iter().map(move |arg| [&args[..], std::slice::from_ref(arg)].concat())
        };
        combinations = combinations.into_iter().flat_map(extended).collect();
    }
    combinations.into_iter().map(|args| Call::new(name, args)).collect()
}

async fn agree(calls: &[Vec<Call>]) {
    let calls = calls.concat();
    alone(|p| async move { assert_agrees(p.node(), &calls).await }).await;
}

#[tokio::test]
async fn t1_lists() {
    let (list, item) = (&[LISTS, ODD][..], &[ODD, "[0.0, {1}, [1], #{1 => 1.0}]"][..]);
    let position = &["[1, 2, 3, 0, -1, a, 1.0, 576460752303423487, 576460752303423488]"][..];
    agree(&[
        product("erlang:length", &[list]),
        product("erlang:++", &[list, list]),
        product("erlang:--", &[list, list]),
        product("lists:reverse", &[list]),
        product("lists:reverse", &[list, list]),
        product("lists:member", &[item, list]),
        product("lists:keyfind", &[item, position, list]),
        product("lists:keymember", &[item, position, list]),
        product("lists:keysearch", &[item, position, list]),
    ])
    .await;
}

#[tokio::test]
async fn t1_iodata_and_checksums() {
    let data = &[IODATA, ODD][..];
    let position = &["[-1, 0, 1, 2, 3, 4, a, 100000000000000000000]"][..];
    agree(&[
        product("erlang:md5", &[data]),
        product("erlang:crc32", &[data]),
        product("erlang:crc32", &[&["[0, 4294967295, 4294967296]", ODD], data]),
        product("erlang:adler32", &[data]),
        product("erlang:adler32", &[&["[0, 4293984240, 4294967296]", ODD], data]),
        product("erlang:adler32", &[&["[4294967295]"], &[r#"[<<>>, "abc"]"#]]),
        product("erlang:iolist_size", &[data]),
        product("erlang:iolist_to_binary", &[data]),
        product("erlang:list_to_binary", &[data]),
        product("erlang:binary_to_list", &[data]),
        product("erlang:binary_to_list", &[data, position, position]),
    ])
    .await;
}

#[tokio::test]
async fn t1_deep_iodata_overflows_no_stack() {
    let deep = |core| (0..100_000).fold(term(core), |inner, _| Term::list([inner, 7.into()]));
    let names = ["erlang:iolist_to_binary", "erlang:md5", "unicode:characters_to_list"];
    let calls = |core| names.map(|name| Call::new(name, [deep(core)])).to_vec();
    agree(&[calls("<<1>>"), calls("<<255>>"), calls("a")]).await;
}

#[tokio::test]
async fn t1_the_external_format() {
    let term = &[LISTS, IODATA, ODD][..];
    let options =
        "[[], [deterministic], [{minor_version, 2}], [{compressed, 0}], [{compressed, 10}],
        [{compressed, a}], [{compressed}], [{minor_version, 3}], [safe], [deterministic | a], a]";
    let encoded = r#"[<<>>, <<131>>, <<130, 97, 1>>, <<131, 97, 1>>, <<131, 97, 1, 0, 0>>,
        <<131, 100, 0, 2, "ok">>, <<131, 119, 2, "o">>, <<131, 108, 255, 255, 255, 255, 106>>,
        <<131, 116, 0, 0, 0, 2, 97, 1, 97, 1, 97, 1, 97, 2>>, <<131, 97, 1, 1:1>>,
        <<131, 80, 0, 0, 0, 53, 120, 156, 203, 102, 48, 98, 32, 25, 0, 0, 32, 82, 0, 158, 1, 2>>,
        <<131, 80, 0, 0, 0, 52, 120, 156, 203, 102, 48, 98, 32, 25, 0, 0, 32, 82, 0, 158>>,
        <<131, 80, 0, 0, 0, 53, 120, 156, 203, 102, 48, 98, 32, 25, 0, 0, 32>>]"#;
    let new_atom = r#"[<<131, 119, 9, "qz_unseen">>]"#;
    let decoding = "[[], [used], [safe], [used, safe, used], [compressed], [safe | a], a]";
    agree(&[
        product("erlang:term_to_binary", &[term]),
        product("erlang:term_to_binary", &[term, &[options]]),
        product("erlang:term_to_binary", &[&["[1, a]"], &["[[compressed]]"]]),
        product("erlang:binary_to_term", &[&[encoded, ODD]]),
        product("erlang:binary_to_term", &[&[encoded, ODD], &[decoding]]),
        product("erlang:binary_to_term", &[&[new_atom], &["[[safe], [], [safe]]"]]),
    ])
    .await;
}

/// Two builds of zlib need not give the same bytes, so this compares what they stand for.
#[tokio::test]
async fn t1_otp_reads_what_is_compressed_here() {
    alone(|p| async move {
        let original = Term::list((0..5000).map(|n| Term::tuple([(n % 7).into(), "text".into()])));
        let mut calls = Vec::new();
        for options in terms("[[compressed], [{compressed, 1}], [{compressed, 9}]]") {
            let compress = Call::new("erlang:term_to_binary", [original.clone(), options]);
            let packed = compress.outcome(p.node()).await.as_tuple().unwrap()[1].to_term();
            assert_eq!(packed.as_bytes().unwrap()[..2], [131, 80]);
            calls.push(Call::new("erlang:binary_to_term", [packed]));
        }
        for outcome in ask(&calls).await.into_iter().flatten() {
            assert_eq!(outcome.as_tuple().unwrap()[1], original.as_ref());
        }
    })
    .await;
}

#[tokio::test]
async fn t1_unicode_to_lists() {
    let data = &[CHARDATA, "[[55296, a], [<<255>> | a], [<<226>>, a]]"][..];
    agree(&[
        product("unicode:characters_to_list", &[data]),
        product(
            "unicode:characters_to_list",
            &[data, &["[latin1, utf8, {utf8, big}, {utf16}, 8]"]],
        ),
    ])
    .await;
}

/// How the data after an invalid character is nested differs between OTP's own encodings.
#[tokio::test]
async fn t1_unicode_between_all_encodings() {
    fn flatten(data: TermRef<'_>) -> Vec<Term> {
        match data.view() {
            View::Binary(bytes) => bytes.iter().map(|&byte| Term::binary(vec![byte])).collect(),
            View::List(mut list) if !data.is_nil() => {
                [list.next().unwrap(), list.rest()].into_iter().flat_map(flatten).collect()
            }
            View::List(_) => Vec::new(),
            _ => vec![data.to_term()],
        }
    }

    fn with_flat_rest(outcome: Term) -> Term {
        match outcome.as_tuple().unwrap()[1].as_tuple() {
            Some(&[tag, done, rest]) => {
                Term::tuple([tag.into(), done.into(), Term::list(flatten(rest))])
            }
            _ => outcome.clone(),
        }
    }

    let (data, encoding) = (&[CHARDATA][..], &[ENCODINGS, "[ascii]"][..]);
    let calls = [
        product("unicode:characters_to_list", &[data, encoding]),
        product("unicode:characters_to_binary", &[data]),
        product("unicode:characters_to_binary", &[data, encoding]),
        product("unicode:characters_to_binary", &[data, encoding, encoding]),
    ]
    .concat();
    alone(|p| async move { assert_agrees_on(p.node(), &calls, with_flat_rest).await }).await;
}

const SUBJECTS: &str = r#"["", "a", "cat", <<"ab ab">>, ["A", <<"b\r\n">> | <<"a1\nb22\n">>],
    "abba", [233, 97], <<195, 169, 97, 226, 130, 172>>, [97, 0, 98]]"#;

const PATTERNS: &str = r#"["", "a", <<"(a)(x)?(b)?">>, "(|at)", "a*", "\\b", "^.", ".$", "\\R", "a\\K",
    "(?=b)|b", "(?<=a)b", "(?<w>[a-z])(?<n>\\d+)?", "(?<x>a)|(?<x>b)", "(.)(.)\\2\\1", "\\w+ # word",
    "\\Ga", "(\\((?1)*\\))|b+?", "(?>a|ab)+c?", "a(*SKIP)x|.", [233], [0, 98], "("]"#;

#[tokio::test]
async fn t1_re_with_each_option() {
    let options = "[[anchored], [caseless], [dotall], [extended], [multiline], [firstline],
        [dollar_endonly], [no_auto_capture], [dupnames], [ungreedy], [unicode], [unicode, ucp],
        [never_utf], [no_start_optimize], [bsr_anycrlf], [bsr_unicode], [notbol], [noteol],
        [notempty], [notempty_atstart], [{offset, 2}], [{newline, cr}, multiline],
        [{newline, nul}, multiline], [global], [global, anchored], [global, notempty],
        [global, unicode], [global, {offset, 2}], [global, multiline, {newline, crlf}],
        [global, multiline, {newline, any}], [global, {newline, anycrlf}], [global, {newline, lf}]]";
    agree(&[
        product("re:run", &[&[SUBJECTS], &[PATTERNS]]),
        product("re:run", &[&[SUBJECTS], &[PATTERNS], &[options]]),
    ])
    .await;
}

#[tokio::test]
async fn t1_re_with_each_way_to_capture() {
    let mut calls = Vec::new();
    for groups in
        ["all", "all_but_first", "all_names", "first", "none", r#"[2, 9, x, "w", <<"n">>, 0]"#]
    {
        let forms =
            ["index", "list", "binary"].map(|form| format!("{{capture, {groups}, {form}}}"));
        let options = forms.map(|it| format!("[[{it}, dupnames], [{it}, global, unicode]]"));
        let options = options.each_ref().map(String::as_str);
        calls.push(product("re:run", &[&[SUBJECTS], &[PATTERNS], &options]));
    }
    agree(&calls).await;
}

#[tokio::test]
async fn t1_re_matches_single_bytes_of_a_character() {
    let patterns = r#"["\\C", "\\C\\C", "a\\C(.*)", "(\\C)(\\C)a", "\\C??", "\\C\\X*a", "\\C\\b"]"#;
    let options = "[[unicode], [unicode, global], [unicode, {offset, 1}],
        [unicode, global, {capture, all, binary}], [unicode, global, {capture, all, list}]]";
    agree(&[product("re:run", &[&[SUBJECTS], &[patterns], &[options]])]).await;
}

#[tokio::test]
async fn t1_re_with_bad_arguments_and_limits() {
    let text = &[r#"["a", [300], [55296], <<255>>, [<<255>>], [a], "(*UTF)."]"#, ODD][..];
    let bad_options =
        "[[nothing], [global | a], [{offset, -1}], [{offset, 9}], [{offset, 9}, global],
        [{offset, 1}, unicode], [{offset, 2147483648}], [{match_limit, 2147483648}], [{newline, a}],
        [{capture, a}], [{capture, all, a}], [{capture, [-1]}], [{capture, [1.0]}], [{capture, []}],
        [{capture, [1 | 2]}], [{capture, 1}], [{capture}], [{global}], [1]]";
    let limits =
        "[[{match_limit, 5}], [{match_limit, 5}, report_errors], [{match_limit, 5}, global],
        [{match_limit_recursion, 5}], [{match_limit_recursion, 5}, report_errors, global],
        [report_errors]]";
    let patterns = r#"["(a+)*z", "b|(a+)*z", "(*LIMIT_MATCH=5)(a+)*z", "ab(", "[a"]"#;
    agree(&[
        product("re:run", &[text, text, &["[[], [unicode], [unicode, global], [never_utf]]"]]),
        product("re:run", &[&["[[233]]"], &[r#"["."]"#], &[bad_options, ODD]]),
        product("re:run", &[&[r#"["baaaaaaaaaaaaaz"]"#], &[patterns], &[limits]]),
    ])
    .await;
}
