%% An apply of more arguments than any function takes finds no function, up to a limit.
-module(apply_many_arguments).
-export([main/0, none/0]).

main() ->
    io:format("~w~n", [[reason(?MODULE, none, lists:seq(1, N)) || N <- [0, 255, 256, 257, 1023, 1024]]]),
    io:format("~w~n", [[reason(erlang, apply, [fun none/0, lists:seq(1, N)]) || N <- [0, 255, 257, 1024]]]).

none() -> called.

reason(M, F, Args) ->
    try apply(M, F, Args)
    catch
        error:{Tag, _} -> Tag;
        error:Reason -> Reason
    end.
