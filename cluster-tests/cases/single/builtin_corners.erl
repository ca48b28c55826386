%% Results of built-ins that few programs ask for, and that OTP's are relied on for.
-module(builtin_corners).
-export([main/0, id/1]).
-record #point{x = 1}.
-record #crate{crate_width = 1, true = 2, crate_depth = 3, false = 4}.

main() ->
    Empty = ?MODULE:id(#{}),
    show(try Empty#{42.0 := a, 42 := b} catch error:Why -> Why end),
    show(binary_to_float(?MODULE:id(<<"2.5", 0, 0>>))),
    show([erlang:phash2(Record) || Record <- ?MODULE:id([#point{}, #point{x = 2}, #crate{}])]),
    show([seq_trace:set_system_tracer(self()), seq_trace:get_system_tracer() =:= self(),
          seq_trace:set_system_tracer(false) =:= self(), seq_trace:get_system_tracer()]),
    show(try erlang:system_info(max_integer) + 1 catch error:Limit -> Limit end),
    show([?MODULE:id([a, b, a, c]) -- Unwanted || Unwanted <- [[], [a], [a, a], [c, d]]]),
    show(try ?MODULE:id([a, b | c]) -- [a] catch error:Improper -> Improper end),
    show(re:run("a", [lists:duplicate(300, "(?:"), $a, lists:duplicate(300, $))])),
    show(try re:run("a", "a", [{capture, [[]]}]) catch error:NoName -> NoName end),
    {match, [Part]} = re:run(binary:copy(<<"a">>, 4096), "a{1000}", [{capture, all, binary}]),
    show({byte_size(Part), binary:referenced_byte_size(Part)}),
    show(lists:member({lists, member, 2}, erlang:system_info(snifs))),
    show(erlang:get_module_info(ets, module)),
    show(lists:usort([is_list(M:module_info(exports)) || {M, _} <- code:all_loaded()])),

    Depth = erlang:system_flag(backtrace_depth, 0),
    show(try ?MODULE:id(a) + 1 catch error:_:Stack -> length(Stack) > 0 end),
    {current_stacktrace, []} = process_info(self(), current_stacktrace),
    erlang:system_flag(backtrace_depth, Depth),

    Table = ets:new(t, [bag]),
    ets:insert(Table, [{k, 1}, {k, 2}, {k, 3}]),
    Spec = [{{k, '$1'}, [], ['$1']}],
    {First, Continuation} = ets:select(Table, Spec, 2),
    show({First, element(1, ets:select(ets:repair_continuation(setelement(4, Continuation, <<>>), Spec)))}),
    ets:insert(Table, {large, binary:copy(<<0>>, 1000)}),
    show([Size || {_, Size, _} <- ets:info(Table, binary)]).

id(X) -> X.

show(Term) -> io:format("~w~n", [Term]).
