%% No signal can go to another node's port.
-module(remote_port).
-export([main/0]).

main() ->
    Port = binary_to_term(<<131, 120, 119, 3, "a@b", 1:64, 1:32>>),
    Signals = [
        fun() -> Port ! hello end,
        fun() -> erlang:send(Port, hello, [noconnect]) end,
        fun() -> exit(Port, why) end,
        fun() -> link(Port) end,
        fun() -> unlink(Port) end,
        fun() -> monitor(port, Port) end
    ],
    io:format("~w~n", [[try Signal() catch error:Why -> Why end || Signal <- Signals]]).
