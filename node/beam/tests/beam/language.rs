//! Each expression must give what it gives on OTP, or raise the same from the same lines.

use crate::support::{apply, node, on_otp};

const PRELUDE: &str = r"
-record(r, {a = 1, b, c}).
id(X) -> ?MODULE:same(X).
same(X) -> X.
seq(N, M) when N > M -> []; seq(N, M) -> [N | seq(N + 1, M)].
fold(_, A, []) -> A; fold(F, A, [H | T]) -> fold(F, F(H, A), T).
t(F) -> try F() catch C:R:S -> {C, R, [E || E <- S, element(1, E) =:= ?MODULE orelse is_list(element(3, E))]} end.
e(F) -> try F() catch C:R -> {C, R} end.
flush() -> receive M -> [M | flush()] after 0 -> [] end.
woken(To) -> To ! {woken, flush(), get(k)}.
";

const CASES: &[&str] = &[
    "[{A + B, A - B, A * B, A div B, A rem B, A / B, A band B, A bor B, A bxor B} || A <- id([7, -(1 bsl 59), 1 bsl 70]), B <- id([-1, 3, 1 bsl 59])]",
    "[{A bsl B, A bsr B, A + 1, A - 1, -A} || A <- id([-5, (1 bsl 59) - 1]), B <- id([-70, 0, 4, 63, 64])]",
    "[e(fun() -> A + id(1) end) || A <- id([a, 1.5, []])] ++ [e(fun() -> id(1) div id(0) end)]",
    "[e(fun() when is_float(X) -> -(X * X) / 2.0 + 1 end) || X <- id([1.5, 1.0e200])]",
    "[{A < B, A == B, A =:= B, A >= B} || A <- id([1, 1.0, a, {1}, [], <<1>>]), B <- id([1, {1.0}, \"a\"])]",
    "[case X of 1 -> a; 2 -> b; 1 bsl 80 -> c; 2.5 -> d; z -> e; {_} -> f; {_, _} -> g; [_ | _] -> h; _ -> i end || X <- id([1, 2, 1 bsl 80, 2.5, z, {1}, {1, 2}, {}, [1], []])]",
    "[if length(L) > 300 -> long; length(L) >= 0 -> short; true -> bad end || L <- id([[], seq(1, 5000), seq(1, 400) ++ x, x])]",
    "R = id(#r{b = id([1])}), {R#r{a = 2, c = R}, R#r.b, e(fun() -> (id(x))#r.a end), setelement(1, setelement(2, id({a, b}), y), x)}",
    "N = id(3), F = fun(X) -> X + N end, {F(1), apply(F, id([2])), (fun L(0) -> done; L(I) -> L(I - 1) end)(100000), is_function(F, 1), is_function(F, 2)}",
    "{M, F} = id({lists, seq}), {M:F(1, 3), (fun M:F/2)(2, 3), apply(M, sort, id([[b, a]])), e(fun() -> M:nope(1) end), e(fun() -> (id(3))() end)}",
    "N = id(1), F = binary_to_term(term_to_binary(fun(X) -> {X, N} end)), {F(2), element(1, element(2, e(fun() -> F() end)))}",
    "t(fun() -> {a} = id({b}) end)",
    "t(fun() -> [element(3, id({a}))] end)",
    "t(fun() -> [fold(id(a), b, c)] end)",
    "t(fun() -> {lists:map(fun(500) -> error(x); (X) -> X end, seq(1, 600))} end)",
    "t(fun() -> try throw(id(x)) after put(seen, yes) end end)",
    "t(fun() -> try id(1) + id(a) catch error:R:S -> erlang:raise(exit, {R}, S) end end)",
    "{catch throw(id(a)), catch exit(id(b)), element(1, element(2, catch error(id(c)))), e(fun() -> try id(1) of 2 -> x catch _ -> y end end)}",
    "{fold(fun erlang:'+'/2, 0, seq(1, 100000)), e(fun() -> (fun D(0) -> throw(deep); D(N) -> [N | id(D(N - 1))] end)(50000) end)}",
    "M = fold(fun(K, A) -> A#{K * 7919 rem 1000 => K, {k, K rem 50} => x} end, #{}, seq(1, 2000)), #{7 := V} = M, {M, V, map_size(M), M#{7 := n} > M, is_map_key(-1, M)}",
    "M = id(#{a => 1}), K = id(b), {#{K => 1, a => 2}, e(fun() -> M#{K := 1} end), e(fun() -> (id(x))#{a => 1} end), e(fun() -> map_get(K, M) end)}",
    "[<<X:S, X:S/little, 1:1>> || X <- id([5, -2, 1 bsl 70 + 3, -(1 bsl 70)]), S <- id([0, 3, 8, 12, 32, 64, 77])]",
    "[begin <<_:O, A:S, B:S/little-signed, C:S/signed, _/bits>> = id(<<-123456789123456789123456789123456789:300>>), {A, B, C} end || O <- id([0, 3]), S <- id([0, 5, 16, 60, 64, 70])]",
    "[{B, case B of <<Y:S/float>> -> Y; _ -> no end} || X <- id([1, -0.1, 65519.0, 65520.0, 6.0e-8, 1.0e300]), S <- id([16, 32, 64]), B <- [<<X:S/float>>]]",
    "[begin <<A/utf8, B/utf16-little, C/utf32>> = Z = id(<<X/utf8, X/utf16-little, X/utf32>>), {A, B, C, Z} end || X <- id([$a, 233, 8364, 128512])]",
    "[case B of <<C/utf8, _/binary>> -> C; <<\"GET \", R/binary>> -> R; _ -> no end || B <- id([<<192, 128>>, <<237, 160, 128>>, <<226, 130>>, <<>>, x])]",
    "[t(fun() -> <<X:S/binary, 1>> end) || {X, S} <- id([{a, 1}, {<<1>>, 2}, {<<1>>, -1}])]",
    "B = fold(fun(N, A) -> <<A/binary, N>> end, <<>>, seq(1, 1000)), L = id(<<B/binary, 1>>), R = id(<<B/binary, 2>>), <<_:100/binary, P:200/binary, _/binary>> = R, {L, R, P, byte_size(B)}",
    "B = << <<N:3>> || N <- seq(1, 1001) >>, {B, [X || <<X:7>> <= B], (fun C(<<1:3, T/bits>>, N) -> C(T, N + bit_size(T)); C(<<_:3, T/bits>>, N) -> C(T, N); C(_, N) -> N end)(B, 0)}",
    "[self() ! M || M <- [a, {n, 1}, {n, seq(1, 99)}, c]], {receive {n, [_ | _] = L} when length(L) > 9 -> L end, receive z -> z after 5 -> none end, flush(), e(fun() -> receive after id(-1) -> x end end)}",
    "[self() ! M || N <- seq(1, 300), M <- [N, x, {n, N}, {a, b, N}, [N], {t, N}]], {receive {t, 299} -> t end, receive {_, _, 300} = T -> T; 300 -> i end, receive y -> y; {_} -> one; L when is_list(L), hd(L) > 200 -> L end, receive z -> z; {z, _} -> z after 0 -> none end, flush()}",
    "Answered = fun(T) -> {_, R} = spawn_monitor(fun() -> ok end), receive {_, R, _, _, _} -> ok after T -> demonitor(R, [flush]) end end, Lasts = fun(T) -> B = erlang:monotonic_time(millisecond), receive after T -> erlang:monotonic_time(millisecond) - B >= T end end, [begin Answered(A), Lasts(B) end || {A, B} <- [{3600000, 1}, {10, 40}, {10, 10}]]",
    "S = self(), spawn(fun() -> S ! a, receive after 30 -> S ! b end end), [receive a -> a after 5 -> receive a -> a end end, receive b -> b end]",
    "[(fun C(<<1, T/bits>>) -> [one | C(T)]; C(<<X, T/bits>>) -> [X | C(T)]; C(Rest) -> Rest end)(B) || B <- id([<<1, 200, 1, 7:3>>])] ++ [(fun C(<<X, T/bits>>) -> [X | C(T)]; C(Rest) -> Rest end)(B) || B <- id([x, <<>>, <<5:7>>, begin <<_:3, R/bits>> = id(<<1, 200, 9>>), R end])]",
    "[case id(<<1, 2>>) of <<_:N/binary>> -> bytes; <<_:N, _/bits>> -> bits; _ -> none end || N <- id([all, 2, 3, -1, 1.0, 99])]",
    "S = self(), S ! old, R = make_ref(), spawn(fun() -> S ! {R, <<0:8000>>} end), {receive {R, X} -> X end, flush(), e(fun() -> nobody ! x end)}",
    "S = self(), P = spawn(fun() -> put(k, seq(1, 9)), S ! up, erlang:hibernate(?MODULE, woken, [S]) end), receive up -> ok end, D = process_info(P, dictionary), P ! hi, receive W -> {D, W} end",
    "S = self(), spawn(fun() -> (fun L(0) -> S ! long; L(N) -> L(N - 1) end)(1000000) end), spawn(fun() -> S ! short end), lists:sort([receive X -> X end || _ <- [1, 2]])",
    "erase(), [put({k, N}, seq(1, N)) || N <- seq(1, 100)], erlang:garbage_collect(), [erase({k, N}) || N <- seq(3, 100)], lists:sort(get())",
    "L = lists:sort([N * 1103515245 rem 1003 || N <- seq(1, 3000)]), {lists:usort(L), lists:keyfind(2.0, 1, id([{1}, {2}])), lists:member(7, L), erlang:md5([X rem 256 || X <- L])}",
    "[e(fun() -> A = list_to_atom(L), {A, atom_to_list(A), binary_to_atom(atom_to_binary(A)), atom_to_binary(A, latin1)} end) || L <- id([[233], [8364], [-1], seq(1, 256), x])]",
    "[try binary_to_existing_atom(B, E) catch error:badarg -> no end || B <- id([<<\"ok\">>, <<255, 254>>]), E <- id([utf8, latin1, x])]",
    "{?MODULE:module_info(md5), gb_trees:to_list(gb_trees:enter(b, 1, gb_trees:insert(a, 2, gb_trees:empty())))}",
];

async fn agrees_with_otp(collect_always: bool) {
    let folder = tempfile::tempdir().unwrap();
    let functions = CASES.iter().enumerate().map(|(n, case)| format!("c({n}) -> {case}"));
    let source = format!("-module(cases).{PRELUDE}{}.\n", Vec::from_iter(functions).join(";\n"));
    std::fs::write(folder.path().join("cases.erl"), source).unwrap();
    let last = CASES.len() - 1;
    let script = format!(
        "{{ok, _}} = compile:file(cases, [export_all, report_errors]), [cases:c(N) || N <- lists:seq(0, {last})]"
    );
    let Some(expected) = on_otp(folder.path(), &script) else { return };

    let (node, mut differences) = (node(folder.path(), collect_always), String::new());
    for (number, expected) in expected.as_list().unwrap().enumerate() {
        let got = apply(&node, "cases", "c", vec![number.into()]).await;
        if got != Ok(expected.to_term()) {
            let got = got.map_or_else(|error| error.to_string(), |term| format!("{term:.900}"));
            differences += &format!("{}\n   OTP: {expected:.900}\n  here: {got}\n", CASES[number]);
        }
    }
    node.stop().await;
    assert!(differences.is_empty(), "{differences}");
}

#[tokio::test]
async fn the_language_agrees_with_otp() {
    agrees_with_otp(false).await;
}

#[tokio::test]
async fn it_does_so_with_a_collection_at_every_safe_point() {
    agrees_with_otp(true).await;
}
