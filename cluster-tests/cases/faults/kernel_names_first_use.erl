%% The kernel's servers are there for a program whose first use of them is by name.
-module(kernel_names_first_use).
-export([main/0]).

main() ->
    io:format("~w~n", [lists:keymember(logger_proxy, 1, supervisor:which_children(logger_sup))]),
    io:format("~w~n", [[is_pid(whereis(Name)) || Name <- [application_controller, logger, logger_proxy]]]).
