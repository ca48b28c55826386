%% A process's own error_handler is asked about a module before anything loads it.
-module(proc_error_handler).
-export([main/0, undefined_function/3]).

main() ->
    Old = process_flag(error_handler, ?MODULE),
    Refused = xmerl_ucs:is_ascii($a),
    Loaded = erlang:module_loaded(xmerl_ucs),
    put(loads, true),
    Passed = xmerl_ucs:is_ascii($a),
    process_flag(error_handler, Old),
    io:format("~p~n", [{Refused, Loaded, Passed}]).

undefined_function(M, F, Args) ->
    case get(loads) of
        true -> error_handler:undefined_function(M, F, Args);
        undefined -> {refused, M, F, Args}
    end.
