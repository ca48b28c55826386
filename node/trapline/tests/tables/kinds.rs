//! Random calls, good and bad, on each kind of table here and on OTP.

use fastrand::Rng;
use trapline::ets::{Counter, Kind, MatchSpec, Table, TableError};
use trapline::{Term, atom};

use crate::common::otp::{ask, assert_none};
use crate::generate::generate;
use crate::support::*;

/// `@` stands for the elements that come before a row's key.
const CALLS: &[&str] = &[
    "{insert, {@<Key>, <Value>}}",
    "{insert, {@<Key>, <Value>}}",
    "{insert, {@<Key>, <Value>, <Value>}}",
    "{insert, [{@<Key>, <Value>}, {@<Key>, <Value>}, {@<Key>, <Value>}]}",
    "{insert, [{@<Key>, <Value>}, <Term>]}",
    "{insert, {<Leaf>}}",
    "{insert_new, {@<Key>, <Value>}}",
    "{insert_new, [{@<Key>, <Value>}, {@<Key>, <Value>}]}",
    "{lookup, <Key>}",
    "{lookup_element, <Key>, <At>, []}",
    "{member, <Key>}",
    "{take, <Key>}",
    "{delete, <Key>}",
    "{delete_object, {@<Key>, <Value>}}",
    "{delete_object, <Term>}",
    "{update_counter, <Key>, <Value>}",
    "{update_counter, <Key>, [{<At>, <Value>}], {@x, <Value>}}",
    "{update_counter, <Key>, [{<At>, 3, 5, <Value>}, {<At>, -4, <Value>, 9}], {@x, 1, 2}}",
    "{update_counter, <Key>, [{<At>, 1}], <Term>}",
    "{update_element, <Key>, [{<At>, <Value>}]}",
    "{update_element, <Key>, [{<At>, <Value>}, {<At>, 2}], {@x, 1, 2}}",
    "{match, {@<KeyPattern>, <Pattern>}}",
    "{match_object, {@<KeyPattern>, <Pattern>}}",
    "{match_object, <Pattern>}",
    "{match_delete, {@<KeyPattern>, <Value>}}",
    "{select, [{{@<KeyPattern>, '$2'}, [], ['$_']}, {{@<KeyPattern>, '_'}, [], ['$$']}]}",
    "{select, [<Clause>]}",
    "{select_reverse, [{{@<KeyPattern>, '_'}, [], ['$_']}, {{@<Key>, '_'}, [], [2]}]}",
    "{select, [{{@<KeyPattern>, '_'}, [], ['$_']}, {{@<Key>, '_'}, [], [2]}], <At>}",
    "{select_reverse, [{{@<KeyPattern>, '_'}, [], ['$_']}, {{@<Key>, '_'}, [], [2]}], <At>}",
    "{select_count, [{{@'$1', '$2'}, [], [<Guard>]}]}",
    "{select_delete, [{{@'$1', '$2'}, [<Guard>], [<Guard>]}]}",
    "{select_replace, [{{@'$1', '$2'}, <Guards>, [{{@'$1', <Expr>}}]}]}",
    "{select_replace, [{{@<KeyPattern>, '$2'}, [], [{{@<Expr>, new}}]}]}",
    "{select_replace, [{{@{1, '$1'}, '_'}, [], [{{@{{<Leaf>, '$1'}}, new}}]}]}",
    "{select_replace, [{{@<KeyPattern>, '_'}, [], [{{@{element, <At>, '$_'}, new}}]}]}",
    "{select_replace, [{{@<Key>, <Value>}, [], [{const, {@<Key>, new}}]}]}",
    "{info, size}",
    "{tab2list}",
];

/// The calls whose results are defined only for an ordered set.
const ORDERED_CALLS: &[&str] = &["{first}", "{last}", "{next, <Key>}", "{prev, <Key>}"];

const ON_OTP: &str = "fun({Kind, KeyPosition, Calls}) ->
    T = ets:new(t, [Kind, {keypos, KeyPosition}]),
    Pages = fun Pages('$end_of_table', _) -> []; Pages({Page, Rest}, F) -> Page ++ Pages(ets:F(Rest), F) end,
    Call = fun([F, Spec, Limit]) when F == select; F == select_reverse -> Pages(ets:F(T, Spec, Limit), F);
              ([F | Arguments]) -> apply(ets, F, [T | Arguments])
    end,
    [Try(fun() -> Call(tuple_to_list(C)) end) || C <- Calls]
end";

fn script(rng: &mut Rng, kind: Kind, key_position: usize) -> Vec<Term> {
    let calls = [CALLS, if kind == Kind::OrderedSet { ORDERED_CALLS } else { &[] }].concat();
    let before_key = "x, ".repeat(key_position - 1);
    let mut call = || {
        let call = calls[rng.usize(..calls.len())];
        generate(rng, &call.replace('@', &before_key))
    };
    (0..150).map(|_| call()).chain([term("{tab2list}")]).collect()
}

fn position(term: &Term) -> usize {
    term.to().unwrap()
}

fn elements(tuple: &Term) -> Vec<Term> {
    tuple.as_tuple().unwrap().iter().map(|&element| element.into()).collect()
}

fn counter(operation: Term) -> Counter {
    match &elements(&operation)[..] {
        [at, by] => Counter::by(by.clone()).at(position(at)),
        [at, by, limit, reset] => {
            Counter::by(by.clone()).at(position(at)).limit(limit.clone(), reset.clone())
        }
        _ => panic!("no counter: {operation}"),
    }
}

/// Makes a call as Erlang spells it, and gives its result as Erlang would.
async fn apply(table: &Table, name: &str, arguments: &[Term]) -> Result<Term, TableError> {
    let done = Term::from(true);
    let key = |key: Option<Term>| key.unwrap_or(atom!("$end_of_table").into());
    Ok(match (name, arguments) {
        ("insert", [rows]) if rows.as_list().is_some() => {
            table.insert_all(items(rows)).await.map(|()| done)?
        }
        ("insert", [row]) => table.insert(row.clone()).await.map(|()| done)?,
        ("insert_new", [rows]) if rows.as_list().is_some() => {
            table.insert_all_new(items(rows)).await?.into()
        }
        ("insert_new", [row]) => table.insert_new(row.clone()).await?.into(),
        ("lookup", [key]) => Term::list(table.lookup(key).await?),
        ("lookup_element", [key, at, _]) => {
            let is_set = matches!(table.info().await?.kind, Kind::Set | Kind::OrderedSet);
            match &table.lookup_element::<Term>(key, position(at)).await?[..] {
                [only] if is_set => only.clone(),
                all => Term::list(all.to_vec()),
            }
        }
        ("member", [key]) => table.member(key).await?.into(),
        ("take", [key]) => Term::list(table.take(key).await?),
        ("delete", [key]) => table.delete(key).await.map(|_| done)?,
        ("delete_object", [row]) => table.delete_object(row).await.map(|_| done)?,
        ("update_counter", [key, amount]) => {
            table.update_counters(key, &[Counter::by(amount.clone())], None).await?.remove(0)
        }
        ("update_counter", [key, counters, default]) => {
            let counters: Vec<_> = items(counters).into_iter().map(counter).collect();
            Term::list(table.update_counters(key, &counters, Some(default.clone())).await?)
        }
        ("update_element", [key, changes, default @ ..]) => {
            let changes: Vec<_> = changes.to().unwrap();
            table.update_elements(key, &changes, default.first().cloned()).await?.into()
        }
        ("match", [pattern]) => Term::list(table.match_bindings(pattern).await?),
        ("match_object", [pattern]) => Term::list(table.match_object(pattern).await?),
        ("match_delete", [pattern]) => table.match_delete(pattern).await.map(|_| done)?,
        ("select", [spec]) => Term::list(table.select(&MatchSpec::new(spec)?).await?),
        ("select_reverse", [spec]) => {
            Term::list(table.select_reverse(&MatchSpec::new(spec)?).await?)
        }
        ("select" | "select_reverse", [spec, limit]) => {
            let paged = if name == "select" { Table::pages } else { Table::pages_reverse };
            let (mut pages, mut all) =
                (paged(table, &MatchSpec::new(spec)?, position(limit)), vec![]);
            while let Some(page) = pages.next().await? {
                all.extend::<Vec<Term>>(page);
            }
            Term::list(all)
        }
        ("select_count", [spec]) => table.select_count(&MatchSpec::new(spec)?).await?.into(),
        ("select_delete", [spec]) => table.select_delete(&MatchSpec::new(spec)?).await?.into(),
        ("select_replace", [spec]) => table.select_replace(&MatchSpec::new(spec)?).await?.into(),
        ("info", [_]) => table.len().await?.into(),
        ("tab2list", []) => Term::list(table.to_vec().await?),
        ("first", []) => key(table.first().await?),
        ("last", []) => key(table.last().await?),
        ("next", [from]) => key(table.next(from).await?),
        ("prev", [from]) => key(table.prev(from).await?),
        _ => panic!("no such call: {name}"),
    })
}

async fn agrees_with_otp(kind: Kind) {
    let rng = &mut Rng::with_seed(kind as u64);
    let scripts: Vec<_> = (0..100).map(|n| (1 + n % 2, script(rng, kind, 1 + n % 2))).collect();
    let case = |(key_position, calls): &(usize, _)| {
        Term::from_value(&(kind, key_position, calls)).unwrap()
    };
    let Some(answers) = ask(ON_OTP, &scripts.iter().map(case).collect::<Vec<_>>()) else { return };
    let refused =
        answers.iter().flat_map(items).filter(|answer| *answer == atom!("badarg")).count();
    assert!((1500..7500).contains(&refused), "OTP refused {refused} of 15,100 calls");
    solo(move |p| async move {
        let mut differences = Vec::new();
        for ((key_position, calls), answers) in scripts.into_iter().zip(answers) {
            let table = Table::builder().kind(kind).key_position(key_position).create(&p).unwrap();
            for (call, theirs) in calls.into_iter().zip(items(&answers)) {
                let (before, parts) = (Term::list(table.to_vec().await.unwrap()), elements(&call));
                let name = parts[0].as_atom().unwrap().as_str();
                let ours = apply(&table, name, &parts[1..]).await.unwrap_or(atom!("badarg").into());
                let is_scan =
                    ["match", "select", "tab2list"].iter().any(|scan| name.starts_with(scan));
                let settle = |result: &Term| match result.as_list() {
                    Some(_) if is_scan && kind != Kind::OrderedSet => {
                        Term::list(sorted(items(result)))
                    }
                    _ => result.clone(),
                };
                if settle(&ours) != settle(&theirs) {
                    differences.push(format!("{call} on {before}: {ours}, not {theirs}"));
                    break;
                }
            }
        }
        assert_none(&differences);
    })
    .await;
}

#[tokio::test]
async fn a_set_agrees_with_otp() {
    agrees_with_otp(Kind::Set).await;
}

#[tokio::test]
async fn an_ordered_set_agrees_with_otp() {
    agrees_with_otp(Kind::OrderedSet).await;
}

#[tokio::test]
async fn a_bag_agrees_with_otp() {
    agrees_with_otp(Kind::Bag).await;
}

#[tokio::test]
async fn a_duplicate_bag_agrees_with_otp() {
    agrees_with_otp(Kind::DuplicateBag).await;
}
