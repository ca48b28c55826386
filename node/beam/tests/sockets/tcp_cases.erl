%% Sockets over loopback. Each function gives the same on OTP. None waits for a fixed time, except to
%% see a timeout.
-module(tcp_cases).
-export([defaults/0, options/0, bad_options/0, listeners/0, closed_ports/0, peer_closes/0,
         half_open/0, lines/0, lengths/0, packets/0, http/0, counts/0, shapes/0, resets/0,
         slow_peer/0, queue_outlives_close/0, owners/0, handover/0, two_readers/0, put_back/0,
         statistics/0, ports/0, addresses/0, timed_out_sends/0, watermarks/0, user_timeout/0,
         kernel_options/0, raw_buffer/0]).

-define(LOCAL, {127, 0, 0, 1}).
-define(PASSIVE, {active, false}).

-spec defaults() -> term().
defaults() ->
    {_, S} = pair([], []),
    inet:getopts(S, [active, delay_send, deliver, exit_on_close, header, keepalive, linger, mode,
                     nodelay, packet, packet_size, reuseaddr, send_timeout, send_timeout_close,
                     show_econnreset, tos, ipv6_v6only]).

-spec options() -> term().
options() ->
    Options = [{nodelay, true}, {keepalive, true}, {packet, 2}, {mode, binary}, {active, once},
               {packet_size, 99}, {send_timeout, 70}, {linger, {true, 3}}, {reuseaddr, true},
               {exit_on_close, false}, {delay_send, true}, {ttl, 9}, {buffer, 500}],
    Names = [Name || {Name, _} <- Options],
    {C, S} = pair(Options, Options),
    {D, _} = pair([], []),
    {inet:setopts(D, Options), [inet:getopts(X, Names) || X <- [C, S, D]],
     inet:setopts(D, [list, {packet, raw}, {recbuf, 8192}, {keepidle, 50}]),
     inet:getopts(D, [mode, packet, recbuf, buffer, keepidle])}.

-spec bad_options() -> term().
bad_options() ->
    {_, S} = pair([], []),
    Bad = [a, {packet, 3}, {active, twice}, {active, 40000}, {mode, a}, {nodelay, 1}, {colour, red},
           {linger, 3}, {packet_size, -1}, {send_timeout, a}, {ip, a}, "a"],
    {ok, {_, Port}} = inet:sockname(S),
    {[{inet:setopts(S, [binary, O]), e(fun() -> gen_tcp:listen(0, [{ip, ?LOCAL}, O]) end),
       e(fun() -> gen_tcp:connect(?LOCAL, Port, [O]) end)} || O <- Bad],
     inet:getopts(S, [mode]), inet:getopts(S, [colour]), inet:setopts(S, [{backlog, 3}]),
     e(fun() -> gen_tcp:listen(70000, [{ip, ?LOCAL}]) end),
     e(fun() -> gen_tcp:connect({1, 2}, Port, []) end), gen_tcp:connect(?LOCAL, Port, [inet6])}.

-spec listeners() -> term().
listeners() ->
    {ok, L} = gen_tcp:listen(0, [{ifaddr, #{family => inet, addr => loopback}}, ?PASSIVE]),
    {ok, Port} = inet:port(L),
    Refusals = [gen_tcp:accept(L, 0), inet:peername(L), gen_tcp:recv(L, 0), gen_tcp:send(L, "a"),
                gen_tcp:shutdown(L, write), gen_tcp:listen(Port, [{ip, loopback}])],
    ok = inet:setopts(L, [{packet, 4}]),
    {ok, C} = gen_tcp:connect("localhost", Port, [], 20000),
    {ok, S} = gen_tcp:accept(L),
    {ok, _} = gen_tcp:connect(#{family => inet, addr => ?LOCAL, port => Port}, []),
    {ok, _} = gen_tcp:accept(L, infinity),
    Waiting = start(fun() -> gen_tcp:accept(L) end),
    {Refusals, inet:getopts(S, [packet, active]), gen_tcp:accept(C, 0),
     inet:peername(C) =:= {ok, {?LOCAL, Port}}, inet:peername(S) =:= inet:sockname(C),
     gen_tcp:close(L), finish(Waiting), gen_tcp:connect(?LOCAL, Port, [])}.

-spec closed_ports() -> term().
closed_ports() ->
    {C, _} = pair([], [?PASSIVE]),
    [gen_tcp:close(C), inet:close(C), inet:peername(C), inet:port(C), inet:getopts(C, [active]),
     inet:setopts(C, []), inet:getstat(C), gen_tcp:recv(C, 0), gen_tcp:send(C, "a"),
     gen_tcp:shutdown(C, write), gen_tcp:controlling_process(C, self()), erlang:port_info(C),
     inet:info(C), e(fun() -> port_close(C) end), flush()].

-spec peer_closes() -> term().
peer_closes() ->
    process_flag(trap_exit, true),
    {C, S} = pair([?PASSIVE], [?PASSIVE]),
    {D, T} = pair([?PASSIVE], []),
    [gen_tcp:send(X, "abc") || X <- [C, D]],
    [gen_tcp:close(X) || X <- [C, D]],
    [next(T), next(T), erlang:port_info(T), gen_tcp:recv(S, 2), gen_tcp:recv(S, 2),
     erlang:port_info(S, name), inet:peername(S), inet:sockname(S), gen_tcp:recv(S, 0),
     gen_tcp:send(S, "a"), gen_tcp:send(S, "a"), gen_tcp:shutdown(S, write),
     inet:setopts(S, [{active, true}]), next(S), erlang:port_info(S), flush()].

-spec half_open() -> term().
half_open() ->
    {C, S} = pair([?PASSIVE], [{exit_on_close, false}]),
    {D, T} = pair([?PASSIVE], [{exit_on_close, false}, ?PASSIVE]),
    [gen_tcp:shutdown(C, write), next(S), inet:setopts(S, [{active, once}]), gen_tcp:send(S, "a"),
     gen_tcp:recv(C, 0), gen_tcp:send(C, "a"), gen_tcp:send(C, "a"), gen_tcp:recv(C, 0),
     gen_tcp:shutdown(D, write), gen_tcp:recv(T, 0), gen_tcp:recv(T, 0), gen_tcp:send(T, "b"),
     gen_tcp:recv(D, 1), gen_tcp:shutdown(D, read), gen_tcp:recv(D, 0), flush()].

-spec lines() -> term().
lines() ->
    [received([{packet, line}], "ab\r\n\ncd"),
     received([{packet, line}, {buffer, 10}], "abcdefghijklmnop\n"),
     received([{packet, line}, {packet_size, 4}], "abc\nabcdefg\n"),
     received([{packet, line}, {line_delimiter, 0}, binary], "a\nb\0c\0")].

-spec lengths() -> term().
lengths() ->
    Large = binary:copy(<<"0123456789">>, 30000),
    {C, S} = pair([{packet, 4}], [{packet, 4}, binary, ?PASSIVE]),
    Sent = [gen_tcp:send(C, Data) || Data <- [[], [Large, $a | <<"b">>], "last"]],
    {Sent, gen_tcp:recv(S, 1), gen_tcp:recv(S, 0), gen_tcp:recv(S, 0) =:= {ok, <<Large/binary, "ab">>},
     inet:setopts(S, [{packet, 0}]), gen_tcp:recv(S, 1 bsl 27), gen_tcp:recv(S, 8), gen_tcp:recv(S, 0, 5),
     received([{packet, 1}, {packet_size, 3}], [0, 3, "abc", 4, "abcd"]),
     received([{packet, 2}], [0, 1, $a, 0, 9, $b])}.

-spec packets() -> term().
packets() ->
    [received([{packet, Type}], Bytes) || {Type, Bytes} <- [
        {asn1, [2, 1, 7, 4, 129, 2, 1, 2]}, {sunrm, [128, 0, 0, 1, 7]},
        {tpkt, [3, 0, 0, 5, 7, 9, 0, 0, 0]}, {fcgi, [1, 2, 0, 1, 0, 1, 2, 0, 7, 0, 0]},
        {cdr, ["GIOP", 1, 0, 1, 0, 1, 0, 0, 0, 7]}, {ssl_tls, [22, 3, 1, 0, 1, 7]}]].

-spec http() -> term().
http() ->
    Text = "bad\r\nGET /a HTTP/1.1\r\nHost: b\r\n c\r\nbad\r\nx-y: z\r\n\r\nHTTP/1.0 200 OK\r\n\r\n",
    {C, S} = pair([], [{packet, http_bin}, ?PASSIVE]),
    gen_tcp:send(C, "PUT / HTTP/1.1\r\nContent-Length: 4\r\n\r\nbodyGET * HTTP/1.0\r\n"),
    Steps = [{http_bin, 0}, {httph, 0}, {httph, 0}, {raw, 4}, {http, 0}],
    {[received([{packet, Type}], Text) || Type <- [http, http_bin, httph]],
     [{inet:setopts(S, [{packet, Type}]), gen_tcp:recv(S, Length)} || {Type, Length} <- Steps],
     received([{packet, http}, {buffer, 20}], lists:duplicate(50, $a))}.

-spec counts() -> term().
counts() ->
    {C, S} = pair([{active, 0}, {packet, 1}], [{active, 2}, {packet, 1}]),
    Set = fun(Active) -> {inet:setopts(S, [{active, Active}]), inet:getopts(S, [active])} end,
    [next(C), Set(3), Set(32767), Set(-7), next(S), Set(-1), next(S),
     [gen_tcp:send(C, [N]) || N <- lists:seq(1, 5)],
     inet:setopts(S, [{active, 2}]), next(S), next(S), next(S), gen_tcp:recv(S, 0),
     inet:setopts(S, [{active, once}]), next(S), inet:getopts(S, [active]),
     Set(true), next(S), gen_tcp:recv(S, 0), flush()].

-spec shapes() -> term().
shapes() ->
    Bytes = [4, "abcd", 2, "ab", 1, "a"],
    {C, S} = pair([], [{deliver, port}]),
    [gen_tcp:send(C, "a"), next(S) | [received([{packet, 1}, Mode, {header, 2}], Bytes) || Mode <- [binary, list]]].

-spec resets() -> term().
resets() ->
    [begin
        {C, S} = pair([{linger, {true, 0}}], [{show_econnreset, Show}]),
        {D, T} = pair([{linger, {true, 0}}], [{show_econnreset, Show}, ?PASSIVE]),
        [gen_tcp:close(X) || X <- [C, D]],
        {until_closed(S), gen_tcp:recv(T, 0), gen_tcp:recv(T, 0)}
     end || Show <- [false, true]].

-spec slow_peer() -> term().
slow_peer() ->
    {D, T} = pair([?PASSIVE], [?PASSIVE]),
    gen_tcp:close(T),
    [begin
        {C, S} = pair([{send_timeout, 20}, {send_timeout_close, Close}, ?PASSIVE], [?PASSIVE]),
        Failures = {send_until_error(C), send_until_error(C)},
        gen_tcp:close(S),
        Failures
     end || Close <- [false, true]] ++ [send_until_error(D)].

%% A send that times out has queued its data all the same. If it closes the socket, the peer still
%% gets what the kernel had taken, and then a plain end.
-spec timed_out_sends() -> term().
timed_out_sends() ->
    [begin
        {C, S} = pair([{send_timeout, 5}, {send_timeout_close, Close}, ?PASSIVE | small_buffers()],
                      [binary, {show_econnreset, true}, ?PASSIVE | small_buffers()]),
        Parts = [binary:copy(<<N>>, 1 bsl 20) || N <- lists:seq(1, 5)],
        Results = [gen_tcp:send(C, Part) || Part <- Parts],
        Reader = start(fun() -> until_error(S) end),
        gen_tcp:close(C),
        [End | Packets] = lists:reverse(finish(Reader)),
        Got = iolist_to_binary(lists:reverse(Packets)),
        {Results, End, Got =/= <<>>, Got =:= iolist_to_binary(Parts)}
     end || Close <- [false, true]].

-spec watermarks() -> term().
watermarks() ->
    {C, S} = pair([{send_timeout, 5}, {high_watermark, 7 bsl 19} | small_buffers()],
                  [?PASSIVE | small_buffers()]),
    Results = [gen_tcp:send(C, <<0:(1 bsl 23)>>) || _ <- lists:seq(1, 5)],
    Marks = [{inet:setopts(S, [Option]), inet:getopts(S, [low_watermark, high_watermark])}
             || Option <- [{low_watermark, 10000}, {high_watermark, 100}]],
    {Results, Marks, gen_tcp:close(S)}.

%% The kernel gives up on a peer whose window stays shut.
-spec user_timeout() -> term().
user_timeout() ->
    {C, S} = pair([{user_timeout, 50} | small_buffers()], [?PASSIVE | small_buffers()]),
    ok = gen_tcp:send(C, <<0:(1 bsl 23)>>),
    receive {tcp_closed, C} -> ok after 20000 -> error(still_open) end,
    gen_tcp:close(S).

-spec kernel_options() -> term().
kernel_options() ->
    Options = [{priority, 3}, {tos, 16}, {user_timeout, 9000}, {recvtos, true}, {recvttl, true}],
    Later = [{dontroute, true}, {nopush, true}],
    {C, S} = pair(Options, Options),
    [{inet:setopts(X, Later), inet:getopts(X, [Name || {Name, _} <- Options ++ Later])} || X <- [C, S]].

-spec raw_buffer() -> term().
raw_buffer() -> received([{buffer, 4}], "abcdefghij").

-spec queue_outlives_close() -> term().
queue_outlives_close() ->
    Large = binary:copy(<<"01234567">>, 1 bsl 20),
    {C, S} = pair([], [binary, ?PASSIVE]),
    Reader = start(fun() -> {gen_tcp:recv(S, byte_size(Large)) =:= {ok, Large}, gen_tcp:recv(S, 0)} end),
    {gen_tcp:send(C, Large), gen_tcp:close(C), finish(Reader)}.

-spec owners() -> term().
owners() ->
    {C, S} = pair([], [?PASSIVE]),
    Me = self(),
    {Dead, _} = Stranger = start(fun() ->
        {gen_tcp:controlling_process(S, self()), gen_tcp:controlling_process(S, Me),
         gen_tcp:send(S, "a"), inet:setopts(S, [{active, once}])}
    end),
    Tried = finish(Stranger),
    Heir = spawn(fun() -> receive stop -> ok end end),
    [Tried, next(C), gen_tcp:send(C, "b"), next(S), gen_tcp:controlling_process(S, Dead),
     gen_tcp:controlling_process(S, Heir), erlang:port_info(S, connected) =:= {connected, Heir},
     Heir ! stop, next(C), flush()].

%% Packets keep their order, whether they were in the old owner's mailbox or not.
-spec handover() -> term().
handover() ->
    {C, S} = pair([{packet, 2}], [{packet, 2}, binary]),
    Send = fun(From, To) -> [gen_tcp:send(C, <<N:16>>) || N <- lists:seq(From, To)] end,
    {Heir, _} = Reader = start(fun() -> until_closed(S) end),
    Send(1, 100),
    receive {tcp, S, <<50:16>>} -> ok end,
    Given = gen_tcp:controlling_process(S, Heir),
    Send(101, 200),
    gen_tcp:close(C),
    {Given, finish(Reader), flush()}.

-spec two_readers() -> term().
two_readers() ->
    {C, S} = pair([], [?PASSIVE]),
    Read = fun Read() -> case gen_tcp:recv(S, 0) of {error, ealready} -> Read(); Other -> Other end end,
    Clash = fun Clash() -> case gen_tcp:recv(S, 0, 1) of {error, timeout} -> timer:sleep(1), Clash(); Other -> Other end end,
    Reader = start(Read),
    {Clash(), gen_tcp:send(C, "a"), finish(Reader)}.

-spec put_back() -> term().
put_back() ->
    {_, S} = pair([], [?PASSIVE]),
    [gen_tcp:unrecv(S, "b\nc"), gen_tcp:unrecv(S, [<<"a">>]), gen_tcp:recv(S, 1),
     inet:setopts(S, [{packet, line}, {active, once}]), next(S)].

-spec statistics() -> term().
statistics() ->
    {C, S} = pair([{packet, 2}], [{packet, 2}, ?PASSIVE]),
    [{ok, _} = begin gen_tcp:send(C, Data), gen_tcp:recv(S, 0) end || Data <- ["abcde", "a"]],
    {inet:getstat(C), inet:getstat(S, [recv_cnt, recv_oct, recv_max]), inet:getstat(S, [a]),
     maps:with([states], inet:info(S)), map_get(owner, inet:info(S)) =:= self()}.

-spec ports() -> term().
ports() ->
    process_flag(trap_exit, true),
    {C, S} = pair([?PASSIVE], [?PASSIVE]),
    {D, T} = pair([?PASSIVE], [?PASSIVE]),
    Down = fun(Monitor) -> receive {'DOWN', Monitor, port, Port, Why} -> {is_port(Port), Why} end end,
    [Cancelled | Monitors] = [inet:monitor(C) | [monitor(port, X) || X <- [C, S, D, T]]],
    [lists:member(C, erlang:ports()), [Item || {Item, _} <- erlang:port_info(C)],
     [erlang:port_info(C, Item) || Item <- [name, os_pid, queue_size, registered_name]],
     e(fun() -> erlang:port_info(C, a) end), inet:cancel_monitor(Cancelled), link(C),
     gen_tcp:close(C), port_close(S), next(S), finish(start(fun() -> gen_tcp:close(D) end)), next(D),
     exit(T, kill), next(T), [Down(M) || M <- Monitors], Down(monitor(port, C)),
     lists:member(C, erlang:ports()), flush()].

-spec addresses() -> term().
addresses() ->
    {ok, Host} = inet:gethostname(),
    [Host, inet:getaddr(localhost, inet), inet:getaddrs("localhost", inet), inet:getaddr("127.1", inet),
     inet:getaddr("::1", inet6), inet:getaddr(?LOCAL, inet6), inet:getaddr(<<"a">>, inet),
     inet:gethostbyname("127.0.0.1"), inet:parse_address("::ffff:1.2.3.4"), inet:ntoa(?LOCAL),
     inet:format_error(econnrefused)].

%%% Support

pair(Client, Server) ->
    {ok, L} = gen_tcp:listen(0, [{ip, ?LOCAL} | Server]),
    {ok, Port} = inet:port(L),
    {ok, C} = gen_tcp:connect(?LOCAL, Port, Client),
    {ok, S} = gen_tcp:accept(L),
    ok = gen_tcp:close(L),
    {C, S}.

small_buffers() -> [{sndbuf, 65536}, {recbuf, 65536}].

%% What an active socket and a passive one make of a whole stream.
received(Options, Bytes) ->
    [begin
        {C, S} = pair([?PASSIVE], [?PASSIVE]),
        ok = inet:setopts(S, Options ++ [{active, Active}]),
        ok = gen_tcp:send(C, Bytes),
        %% The server may have reset the connection by now.
        _ = gen_tcp:shutdown(C, write),
        if Active -> until_closed(S); true -> until_error(S) end
     end || Active <- [true, false]].

until_closed(S) ->
    case next(S) of {tcp_closed, _} = Last -> [Last]; Message -> [Message | until_closed(S)] end.

until_error(S) ->
    case gen_tcp:recv(S, 0) of {ok, Packet} -> [plain(Packet) | until_error(S)]; Error -> [Error] end.

send_until_error(S) ->
    case gen_tcp:send(S, <<0:(1 bsl 22)>>) of ok -> send_until_error(S); Error -> Error end.

next(S) -> receive Message when element(2, Message) =:= S; element(1, Message) =:= S -> plain(Message) end.
flush() -> receive Message -> [plain(Message) | flush()] after 0 -> [] end.

plain(Tuple) when is_tuple(Tuple) -> list_to_tuple([plain(Part) || Part <- tuple_to_list(Tuple)]);
plain(Port) when is_port(Port) -> port;
plain(Other) -> Other.

start(Fun) -> spawn_monitor(fun() -> exit({done, Fun()}) end).
finish({_, Monitor}) -> receive {'DOWN', Monitor, _, _, {done, Result}} -> Result end.

e(Fun) -> try Fun() catch Class:Reason -> {Class, Reason} end.
