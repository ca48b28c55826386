//! Random terms and match specs, from so few parts that they often match and collide.

use fastrand::Rng;
use trapline::Term;

use crate::support::term;

/// Text with each `<Name>` replaced by a random expansion of that rule.
pub(crate) fn generate(rng: &mut Rng, template: &str) -> Term {
    term(&expand(rng, template, 0))
}

fn expand(rng: &mut Rng, template: &str, depth: usize) -> String {
    let found = RULES.iter().filter_map(|&(name, rule)| Some((template.find(name)?, name, rule)));
    let Some((at, name, rule)) = found.min() else { return template.to_owned() };
    // The choices that lead deeper come last in each rule.
    let choices: Vec<_> = rule.split(';').collect();
    let choice = choices[rng.usize(..if depth < 4 { choices.len() } else { 3 })];
    let (before, after) = (&template[..at], &template[at + name.len()..]);
    format!("{before}{}{}", expand(rng, choice, depth + 1), expand(rng, after, depth))
}

const RULES: &[(&str, &str)] = &[
    ("<Leaf>", "1; 2; a; 1.0; b; true; []; 0.0; -0.0; '$1'; <<1>>"),
    ("<Term>", "1; 2; a; <Leaf>; <Leaf>; {<Leaf>, <Term>}; [<Leaf> | <Term>]; #{a => <Leaf>}"),
    (
        "<Key>",
        "1; 2; 1.0; 3; a; '_'; {1, a}; {1, b}; {1.0, c}; {2, a}; {1}; [1, 2]; [1 | a]; \
         #{a => 1}; #{a => 1, b => 2}; #{a => 1.0}; {1, <Leaf>}",
    ),
    ("<Value>", "1; 2; 7; a; 1.0; 576460752303423487; <Term>"),
    ("<At>", "2; 3; 2; 3; 2; 3; 1; 4; 0"),
    ("<Variable>", "'$1'; '$2'; '_'; '$1'; '$2'; '_'; '$0'; '$10'"),
    (
        "<Pattern>",
        "'$1'; '$2'; '_'; <Variable>; <Variable>; <Leaf>; {<Pattern>, <Pattern>}; \
         [<Pattern> | <Pattern>]; #{a => <Pattern>}; #{<Leaf> => <Pattern>}; #{}",
    ),
    (
        "<KeyPattern>",
        "'$1'; '$1'; '_'; <Key>; <Key>; {1, <Pattern>}; {<Pattern>, a}; [1 | <Pattern>]; <Pattern>",
    ),
    ("<Head>", "{'$1', '$2'}; {'$2', '$1'}; {'$1', '$2'}; {<Pattern>, <Pattern>}; <Pattern>"),
    ("<Test>", "is_atom; is_integer; is_tuple; is_list; is_number; is_map; 'not'"),
    ("<Compare>", "'<'; '=='; '=:='; '>='; '/='; '=/='"),
    ("<Logic>", "'andalso'; 'orelse'; 'and'; 'or'"),
    (
        "<Guard>",
        "true; false; {is_atom, '$1'}; {<Test>, <Expr>}; {<Compare>, <Expr>, <Expr>}; \
         {<Compare>, '$1', '$2'}; {<Logic>, <Guard>}; {<Logic>, <Guard>, <Guard>}; \
         {<Logic>, <Guard>, <Expr>, <Guard>}; {'xor', <Guard>, <Guard>}; <Expr>",
    ),
    ("<Guards>", "[]; []; [true]; [<Guard>]; [<Guard>]; [<Guard>, <Guard>]"),
    (
        "<Expr>",
        "'$1'; '$2'; 1; '$_'; '$$'; <Leaf>; <Leaf>; {const, <Term>}; <Guard>; {{}}; {{<Expr>}}; \
         {{<Expr>, <Expr>}}; [<Expr>, <Expr>]; [<Expr> | <Expr>]; #{k => <Expr>, <Leaf> => 1}; \
         {'+', <Expr>, <Expr>}; {'-', <Expr>}; {element, <Expr>, <Expr>}; {hd, <Expr>}; \
         {tl, <Expr>}; {length, <Expr>}; {map_get, a, <Expr>}; {max, <Expr>, <Expr>}; <Term>",
    ),
    ("<Clause>", "{<Head>, <Guards>, [<Expr>]}; {<Head>, [], [<Expr>, <Expr>]}; {'_', [], [none]}"),
];
