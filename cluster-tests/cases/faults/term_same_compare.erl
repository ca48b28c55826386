%% Comparing a term with itself, or with one that shares most of it, doesn't pay for the shared part.
-module(term_same_compare).
-export([main/0, id/1]).

main() ->
    List = lists:seq(1, 50000),
    Check = fun(Label, Compare) ->
        {reductions, Before} = process_info(self(), reductions),
        Result = Compare(List, ?MODULE:id(List)),
        {reductions, After} = process_info(self(), reductions),
        io:format("~s: ~w, cheap: ~w~n", [Label, Result, After - Before < 500])
    end,
    Check("=:= in a guard", fun(A, B) when A =:= B -> same; (_, _) -> other end),
    Check("=:= as a value", fun(A, B) -> A =:= B end),
    Check("/= as a value", fun(A, B) -> A /= B end),
    Check("one field changed", fun(A, B) -> ?MODULE:id({state, A, 1}) =:= ?MODULE:id({state, B, 2}) end),
    Check("max", fun(A, B) -> element(2, max({A, 1}, {B, 2})) end),
    Check("as a map's key", fun(A, B) -> maps:get(B, ?MODULE:id(#{A => 1})) end).

id(X) -> X.
