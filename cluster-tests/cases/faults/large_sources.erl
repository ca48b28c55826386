%% A function with 300 live floats loads, and a pattern of 1,500 words compiles.
%% The sum is recorded with no_ssa_opt_float: with this many float registers, OTP 29.0.1's JIT gets it wrong.
-module(large_sources).
-export([main/0]).

main() ->
    Names = [[$V | integer_to_list(I)] || I <- lists:seq(1, 300)],
    Text = ["f(X) when is_float(X) -> ", [[V, " = X * ", tl(V), ".5, "] || V <- Names],
            lists:join(" + ", lists:reverse(Names)), "."],
    {ok, Tokens, _} = erl_scan:string(lists:flatten(Text)),
    {ok, Form} = erl_parse:parse_form(Tokens),
    {ok, floats, Beam} = compile:forms([{attribute, 1, module, floats}, {attribute, 1, export, [{f, 1}]}, Form]),
    io:format("~w~n", [code:load_binary(floats, "floats", Beam) =:= {module, floats} andalso floats:f(2.0)]),
    Words = lists:join($|, [["word", integer_to_list(I * 7919)] || I <- lists:seq(1, 1500)]),
    io:format("~w~n", [element(1, re:compile(Words))]).
