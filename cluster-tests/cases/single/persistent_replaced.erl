%% A replaced persistent term is freed although its readers idle, and they keep the parts that they hold.
-module(persistent_replaced).
-export([main/0]).

main() ->
    {Witness, Reader} = publish(fun(_) -> nothing end, fun wait/1),
    io:format("~w~n", [{is_freed(Witness, 500), ask(Reader)}]),
    {Witness2, Holder} = publish(fun({_, Part}) -> [Part | Part] end, fun wait/1),
    io:format("~w~n", [{is_freed(Witness2, 500), ask(Holder)}]),
    {Witness3, Sleeper} = publish(fun({_, Part}) -> Part end, fun(Kept) -> erlang:hibernate(), wait(Kept) end),
    io:format("~w~n", [{is_freed(Witness3, 500), ask(Sleeper)}]),
    Nested = lists:foldl(fun(_, Half) -> [Half | Half] end, [], lists:seq(1, 10)),
    persistent_term:put(nested, Nested),
    io:format("~w~n", [erts_debug:size(persistent_term:get(nested))]).

%% An encoded reference finds its array only while the term that holds the array is alive.
publish(Keep, Idle) ->
    Self = self(),
    {_, Ref} = spawn_monitor(fun() ->
        Array = atomics:new(1, []),
        persistent_term:put(config, {Array, {part, lists:seq(1, 3)}}),
        exit(term_to_binary(Array))
    end),
    Witness = receive {'DOWN', Ref, _, _, Encoded} -> Encoded end,
    Reader = spawn(fun() -> Kept = Keep(persistent_term:get(config)), Self ! read, Idle(Kept) end),
    receive read -> persistent_term:put(config, replaced) end,
    {Witness, Reader}.

wait(Kept) -> receive From -> From ! {kept, Kept} end.

ask(Reader) ->
    Reader ! self(),
    receive {kept, Kept} -> Kept end.

is_freed(_, 0) -> false;
is_freed(Witness, Tries) ->
    {_, Ref} = spawn_monitor(fun() -> exit(try atomics:get(binary_to_term(Witness), 1) catch error:Why -> Why end) end),
    receive
        {'DOWN', Ref, _, _, badarg} -> true;
        {'DOWN', Ref, _, _, 0} -> timer:sleep(10), is_freed(Witness, Tries - 1)
    end.
