%% Uses counters through gen_server, on a Trapline node and from an OTP node.
-module(counting).
-export([by_name/0, from_afar/1]).

by_name() ->
    Counter = {via, trapline, {counter, by_name}},
    use(Counter),
    {noproc, _} = exit_of(fun() -> gen_server:call({via, trapline, {carts, k}}, get) end),
    {{badarg, _}, _} = exit_of(fun() -> gen_server:call({via, trapline, {counter, 1.5}}, get) end),
    ok = gen_server:cast({via, trapline, {carts, k}}, hello),
    {error, {already_started, _}} = gen_server:start(Counter, ?MODULE, [], []),
    io:format("~p~n", [gen_server:call(Counter, get)]).

from_afar(Node) ->
    %% Enough keys that some are on a node that doesn't speak Erlang's protocol.
    [use(erpc:call(Node, trapline, whereis_name, [{counter, Key}])) || Key <- lists:seq(1, 12)],
    Counter = {via, trapline, {<<"counter">>, "1"}},
    ok = erpc:call(Node, gen_server, cast, [Counter, {add, 1}]),
    204 = erpc:call(Node, gen_server, call, [Counter, get]).

use(Counter) ->
    1 = gen_server:call(Counter, {add, 1}),
    3 = gen_server:call(Counter, {add, 2}, infinity),
    Send = fun(_) ->
        Request = gen_server:send_request(Counter, {add, 1}),
        ok = gen_server:cast(Counter, {add, 1}),
        Request
    end,
    Answers = [gen_server:receive_response(It, 60000) || It <- lists:map(Send, lists:seq(1, 100))],
    Answers = [{reply, Total} || Total <- lists:seq(4, 202, 2)],
    [begin
         {{failed, _}, _} = exit_of(fun() -> gen_server:call(Counter, {add, (1 bsl 63) - 1}, Timeout) end),
         {{rejected, _}, _} = exit_of(fun() -> gen_server:call(Counter, reset, Timeout) end)
     end || Timeout <- [60000, infinity]],
    {{rejected, _}, _} = exit_of(fun() -> sys:get_state(Counter) end),
    exit_of(fun() -> gen_server:stop(Counter) end),
    203 = gen_server:call(Counter, get),
    {messages, []} = process_info(self(), messages).

exit_of(Fun) ->
    try Fun() of
        Returned -> error({returned, Returned})
    catch
        exit:Reason -> Reason
    end.
