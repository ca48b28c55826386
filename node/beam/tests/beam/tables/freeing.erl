%% What is freed, where OTP is no guide: it frees persistent terms in the background, and a long chain
%% of compiled specs overflows its stack.
-module(freeing).
-export([replaced/0, chain/0]).

%% A value that a process holds outlives its key, and those that it has let go of are freed. Each
%% has an array, which an encoded reference finds only for as long as the value lives.
-spec replaced() -> term().
replaced() ->
    Padding = lists:seq(1, 10000),
    Put = fun() ->
        {_, Monitor} = spawn_monitor(fun() -> persistent_term:put(churn, {atomics:new(1, []), Padding}) end),
        receive {'DOWN', Monitor, _, _, _} -> persistent_term:get(churn) end
    end,
    {Array, Held} = Put(),
    Encoded = [term_to_binary(element(1, Put())) || _ <- lists:seq(1, 100)],
    persistent_term:erase(churn),
    Live = length([Ref || Ref <- Encoded, is_live(binary_to_term(Ref))]),
    {atomics:get(Array, 1), Held =:= Padding, Live < 50}.

is_live(Array) ->
    try atomics:get(Array, 1) of _ -> true catch error:badarg -> false end.

%% Each compiled spec holds the one before it, and all are freed at once.
-spec chain() -> term().
chain() ->
    Link = fun(_, Last) -> ets:match_spec_compile([{'_', [], [{const, Last}]}]) end,
    Last = lists:foldl(Link, none, lists:seq(1, 20000)),
    {[ets:is_compiled_ms(Before) || Before <- ets:match_spec_run([a], Last)], garbage_collect()}.
