//! Match specs and their functions, against OTP's.

use fastrand::Rng;
use trapline::ets::{MatchSpec, SpecError};
use trapline::{Term, atom};

use crate::common::otp::{ask, assert_none};
use crate::generate::generate;
use crate::support::*;

/// Runs each spec over its inputs, here and on OTP. Returns OTP's answers.
async fn compare(cases: Vec<(Term, Vec<Term>)>) -> Option<Vec<Term>> {
    let fun = "fun({Spec, Inputs}) ->
        Try(fun() -> ets:match_spec_run(Inputs, ets:match_spec_compile(Spec)) end)
    end";
    let pair = |(spec, inputs)| Term::tuple([spec, Term::list(inputs)]);
    let answers = ask(fun, &cases.iter().cloned().map(pair).collect::<Vec<_>>())?;
    solo(|p| async move {
        let mut differences = Vec::new();
        for ((source, inputs), theirs) in cases.into_iter().zip(&answers) {
            let ours = match MatchSpec::new(&source) {
                Ok(spec) => Term::list(spec.run::<Term>(p.node(), inputs.clone()).await.unwrap()),
                Err(_) => atom!("badarg").into(),
            };
            if ours != *theirs {
                let inputs = Term::list(inputs);
                differences
                    .push(format!("{source} on {inputs:.400}: {ours:.400}, not {theirs:.400}"));
            }
        }
        assert_none(&differences);
        Some(answers)
    })
    .await
}

#[tokio::test]
async fn generated_specs_give_otps_results() {
    let rng = &mut Rng::with_seed(1);
    let mut case = |template| {
        let inputs = (0..12).map(|_| generate(rng, "{<Term>, <Term>}")).collect();
        (generate(rng, template), inputs)
    };
    let templates = ["[{{'$1', '$2'}, <Guards>, [<Expr>]}]", "[<Clause>]", "[<Clause>, <Clause>]"];
    let cases = templates.iter().cycle().take(4500).map(|template| case(template)).collect();
    let Some(answers) = compare(cases).await else { return };
    let refused = answers.iter().filter(|answer| **answer == atom!("badarg")).count();
    let fruitful = answers.iter().filter(|answer| !answer.is_nil()).count() - refused;
    assert!(refused > 300 && fruitful > 2000, "{refused} refused, {fruitful} with results");
}

const FUNCTIONS: &str = "['=:=', '=/=', '==', '/=', '<', '=<', '>', '>=', min, max, 'not', 'and', 'or',
    'xor', 'andalso', 'orelse', '+', '-', '*', '/', 'div', 'rem', 'bnot', 'band', 'bor', 'bxor', 'bsl',
    'bsr', abs, float, ceil, floor, round, trunc, is_atom, is_binary, is_bitstring, is_boolean,
    is_float, is_function, is_integer, is_list, is_map, is_number, is_pid, is_port, is_record,
    is_reference, is_tuple, element, tuple_size, hd, tl, length, map_size, map_get, is_map_key, size,
    bit_size, byte_size, binary_part, node, const,
    message, caller, get_tcw, set_tcw, is_seq_trace, return_trace, atom_to_list, setelement]";

const VALUES: &str = "[0, 1, -1, 2, -7, 63, 64, 576460752303423487, -576460752303423488,
    9223372036854775807, -9223372036854775808, 18446744073709551616, -18446744073709553665,
    166153499473114502559719956244594689, 0.0, -0.0, 1.0, 2.5, -2.5, 0.49999999999999994,
    9.223372036854775808e18, -1.0e308, a, true, false, [], [1, 2], [a | b], {}, {a, 2}, {1, -1},
    #{}, #{a => 1, 1.0 => 2}, <<>>, <<1, 2, 3>>, <<1, 2:3>>, fun lists:map/2, <b@host.5.0.7>,
    #Ref<b@host.7/1.2.3>, #Port<b@host.4.7>, #a:b{x = 1}]";

#[tokio::test]
async fn every_function_gives_otps_result_for_good_and_bad_arguments() {
    let values = items(&term(VALUES));
    let few = items(&term(
        "[0, 2, 3, -2, 1.0, a, b, {a, 2}, <<1, 2, 3>>, #a:b{x = 1}, 18446744073709551616]",
    ));
    let mut cases = Vec::new();
    for function in items(&term(FUNCTIONS)) {
        let mut add = |variables: &str, inputs: Vec<Vec<&Term>>| {
            let spec = term(&format!("[{{{{{variables}}}, [], [{{{function}, {variables}}}]}}]"));
            let tuple = |arguments: Vec<&Term>| Term::tuple(arguments.into_iter().cloned());
            cases.push((spec, inputs.into_iter().map(tuple).collect()));
        };
        for a in &values {
            add("'$1'", vec![vec![a]]);
            add("'$1', '$2'", values.iter().map(|b| vec![a, b]).collect());
        }
        for (a, b) in few.iter().flat_map(|a| few.iter().map(move |b| (a, b))) {
            add("'$1', '$2', '$3'", few.iter().map(|c| vec![a, b, c]).collect());
        }
    }
    compare(cases).await;
}

#[tokio::test]
async fn odd_and_malformed_specs_are_taken_as_otp_takes_them() {
    let specs = "[a, {}, [a], [{}], [{'_', []}], [{'_', [], []}], [{'_', [], [a], b}], [{'_', a, [a]}],
        [{'_', [], a}], [{'_', [true | a], [a]}], [{'_', [], [a | b]}], [{'_', [], [a]} | b],
        [{'_', [], ['$1']}], [{'_', ['$1'], [a]}], [{'_', [], ['$1', a]}], [{'_', [], ['_']}],
        [{'$01', [], ['$$']}], [{'$+1', [], ['$$']}], [{'$-1', [], ['$$']}], [{'$', [], ['$']}],
        [{'$_', [], [a]}], [{'$$', [], [a]}], [{'$100000000', [], ['$$']}],
        [{{'$9', '$10'}, [], ['$$']}], [{{'$10', '$9'}, [], ['$$']}], [{{'$1', '$1'}, [], ['$$']}],
        [{#{'$1' => 1}, [], [a]}], [{#{'_' => 1}, [], [a]}], [{#{{'$1'} => '$1'}, [], ['$$']}],
        [{'_', [], [{}]}], [{'_', [], [{1, 2}]}], [{'_', [], [{{}, 1}]}], [{'_', [], [{const}]}],
        [{'_', [], [{'and'}]}], [{'_', [], [{'andalso'}]}], [{'_', [], [{self, 1}]}],
        [{'_', [], [{is_pid, {self}}]}], [{'_', [], [{'=:=', {node}, {node, {self}}}]}],
        [{'_', [], [{{{'andalso', '$_', true}}}]}], [{'_', [], [[{'orelse', '$_', 1}]]}],
        [{'_', [], [{is_integer, {'bsl', 1, 4194239}}]}], [{'_', [], [{is_integer, {'bsl', 1, 4194240}}]}],
        [{'_', [], [{'*', {'bsl', 1, 4000000}, {'bsl', 1, 4000000}}]}],
        [{'_', [], [{float, {'bsl', 1, 1024}}]}], [{'_', [], [{'/', 1, {'bsl', 1, 1024}}]}]]";
    let inputs = "[true, false, '$01', '$+1', '$-1', '$', '$_', '$$', {1, 2}, {1, 1}, {1, 1.0},
        #{{'$1'} => 2}, #{{a} => 2}]";
    let inputs = items(&term(inputs));
    compare(items(&term(specs)).into_iter().map(|spec| (spec, inputs.clone())).collect()).await;
}

#[test]
fn an_error_names_the_part_at_fault() {
    let error = |text: &str| text.parse::<MatchSpec>().unwrap_err();
    assert!(matches!(error("[{"), SpecError::Parse(_)));
    assert_eq!(error("[{'_', ok, [1]}]"), SpecError::NotList(term("ok")));
    assert_eq!(error("[{'_', [], []}]"), SpecError::BadClause(term("{'_', [], []}")));
    assert_eq!(error("[{#{'$1' => 1}, [], [1]}]"), SpecError::VariableKey(term("'$1'")));
    assert_eq!(error("[{'$1', [], [['$2']]}]").to_string(), "the head doesn't bind '$2'");
    assert_eq!(
        error("[{'$1', [], [{ok, '$1'}]}]").to_string(),
        "{ok,'$1'} calls no known function; to build a tuple, write {{...}}"
    );
}

#[tokio::test]
async fn no_depth_of_head_guard_or_body_overflows_the_stack() {
    let nest = |open: &str, inner: &str, close: &str| {
        format!("{}{inner}{}", open.repeat(50_000), close.repeat(50_000))
    };
    let (head, guard) = (nest("{", "'$1'", "}"), nest("{'andalso', ", "true", ", true}"));
    let deep = spec(&format!("[{{{head}, [{guard}], [{}]}}]", nest("[", "'$1'", "]")));
    let input = term(&nest("{", "7", "}"));
    let results = solo(|p| async move { deep.run::<Term>(p.node(), [input]).await }).await;
    assert!(results == Ok(vec![term(&nest("[", "7", "]"))]));
}

#[tokio::test]
async fn self_and_node_are_the_callers() {
    solo(|p| async move {
        let results = spec("[{'_', [], [{{{self}, {node}}}]}]").run(p.node(), [()]).await;
        assert_eq!(results, Ok(vec![(p.pid(), p.pid().node())]));
    })
    .await;
}

#[tokio::test]
async fn pitfall_18_a_guard_is_charged_for_the_size_of_what_it_walks() {
    solo(|p| async move {
        let long = || Term::list(vec![Term::from(0); 160_000]);
        let row = Term::tuple([long(), long()]);
        for (guard, costs) in [
            ("{is_list, '$1'}", 0..10),
            ("{'>', {length, '$1'}, 0}", 10_000..10_010),
            ("{'==', '$1', '$2'}", 20_000..20_010),
        ] {
            let spec = spec(&format!("[{{{{'$1', '$2'}}, [{guard}], [true]}}]"));
            let (results, cost) = metered(&p, spec.run(p.node(), [row.clone()])).await;
            assert_eq!(results, Ok(vec![true]));
            assert!(costs.contains(&cost), "{guard} cost {cost}");
        }
    })
    .await;
}
