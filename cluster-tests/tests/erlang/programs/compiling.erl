%% Has OTP's compiler compile OTP's lists, and runs the result in place of the original.
-module(compiling).
-export([main/0]).

-spec main() -> ok.
main() ->
    Source = filename:join([code:lib_dir(stdlib), "src", "lists.erl"]),
    {ok, lists, Beam} = compile:file(Source, [binary, deterministic, report_errors]),
    true = code:unstick_mod(lists),
    {module, lists} = code:load_binary(lists, "fresh", Beam),
    Numbers = [N * 7919 rem 101 || N <- lists:seq(1, 20)],
    io:format("~s ~w~n", [code:which(lists), lists:module_info(md5)]),
    io:format("~w~n", [{lists:sort(Numbers), lists:foldl(fun erlang:max/2, 0, Numbers)}]),
    io:format("~w~n", [lists:flatten(lists:zip([a, b], [[1], [2, [3]]]))]).
