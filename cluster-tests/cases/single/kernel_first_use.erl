%% The kernel's services look as if they had run from the start.
-module(kernel_first_use).
-export([main/0]).

main() ->
    Before = processes(),
    show(lists:member(whereis(logger), Before)),
    show(application:get_supervisor(kernel) =:= {ok, whereis(kernel_sup)}),
    show([application:get_supervisor(Name) || Name <- [stdlib, unknown]]),
    ok = application:start(sasl),
    show(application:get_supervisor(sasl) =:= {ok, whereis(sasl_sup)}),
    [show({error_logger:tty(On), is_silent(), logger:get_handler_ids()}) || On <- [false, false, true]],
    ok = logger:remove_handler(default),
    [show({error_logger:tty(On), logger:get_handler_ids()}) || On <- [true, false]].

is_silent() ->
    {ok, #{filters := Filters}} = logger:get_handler_config(default),
    Event = #{level => error, msg => {string, ""}, meta => #{gl => group_leader()}},
    lists:any(fun({_, {Filter, Argument}}) -> Filter(Event, Argument) =:= stop end, Filters).

show(Term) -> io:format("~w~n", [Term]).
