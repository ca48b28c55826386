%% Datagrams, Unix sockets, files, and the rest of what `inet` asks of its driver. Each function gives
%% the same on OTP.
-module(inet_cases).
-export([datagrams/0, datagram_counts/0, connected_datagrams/0, ancillary/0, datagram_options/0,
         datagram_owners/0, unix_streams/0, unix_datagrams/0, files/0, requests/0, adoption/0,
         raw_options/0, machine/0, own_resolver/0, beside_programs/0]).

-define(LOCAL, {127, 0, 0, 1}).
-define(PASSIVE, {active, false}).

-spec datagrams() -> term().
datagrams() ->
    {A, From} = udp([?PASSIVE]),
    {B, To} = udp([?PASSIVE, binary, {buffer, 4}]),
    Sent = [gen_udp:send(A, ?LOCAL, To, [$a, <<"b">>]), gen_udp:send(A, {?LOCAL, To}, []),
            gen_udp:send(A, #{family => inet, addr => ?LOCAL, port => To}, "abcdefg"),
            gen_udp:send(A, "localhost", To, "c"), gen_udp:send(A, ?LOCAL, To, <<0:600000>>),
            gen_udp:send(A, ?LOCAL, To, a)],
    Got = [Data || _ <- [1, 2, 3, 4], {ok, {?LOCAL, Port, Data}} <- [gen_udp:recv(B, 0)], Port =:= From],
    [Sent, Got, gen_udp:recv(B, 0, 0), inet:getstat(B, [recv_cnt]),
     erlang:port_info(A, name), inet:peername(A), gen_udp:open(To, [{ip, ?LOCAL}]), gen_udp:close(B),
     gen_udp:recv(B, 0), gen_udp:send(B, ?LOCAL, From, "a"), element(1, gen_udp:open(To, [{ip, ?LOCAL}]))].

-spec datagram_counts() -> term().
datagram_counts() ->
    {S, To} = udp([{active, 2}]),
    [gen_udp:send(S, ?LOCAL, To, [N]) || N <- [1, 2, 3, 4]],
    [next(S), next(S), next(S), inet:setopts(S, [{active, once}]), next(S), inet:getopts(S, [active]),
     inet:setopts(S, [{active, true}, binary, {header, 1}]), next(S), gen_udp:recv(S, 0, 0)].

-spec connected_datagrams() -> term().
connected_datagrams() ->
    {A, _} = udp([]),
    {B, To} = udp([]),
    [gen_udp:connect(A, ?LOCAL, To), inet:peername(A) =:= {ok, {?LOCAL, To}}, gen_udp:send(A, "a"), next(B),
     prim_inet:getstatus(A), prim_inet:getstatus(B), gen_udp:close(B), gen_udp:send(A, "b"), next(A)].

-spec ancillary() -> term().
ancillary() ->
    {S, To} = udp([{recvtos, true}, {recvttl, true}]),
    [gen_udp:send(S, {?LOCAL, To}, [{tos, 16}, {ttl, 7}], "a"),
     receive {udp, S, _, _, Ancillary, Data} -> {lists:sort(Ancillary), Data} end].

-spec datagram_options() -> term().
datagram_options() ->
    Options = [{broadcast, true}, {multicast_ttl, 3}, {multicast_loop, false},
               {read_packets, 9}, {reuseaddr, true}],
    {S, _} = udp([{recbuf, 100000}, {multicast_if, ?LOCAL} | Options]),
    [inet:getopts(S, [buffer | [Name || {Name, _} <- Options]]), inet:getopts(element(1, udp([])), [buffer, mode]),
     prim_inet:gettype(S)].

-spec datagram_owners() -> term().
datagram_owners() ->
    {S, To} = udp([]),
    {Heir, Monitor} = spawn_monitor(fun() -> exit([next(S), next(S)]) end),
    gen_udp:send(S, ?LOCAL, To, "a"),
    [gen_udp:controlling_process(S, Heir), gen_udp:send(S, ?LOCAL, To, "b"),
     receive {'DOWN', Monitor, _, _, Got} -> Got end].

-spec unix_streams() -> term().
unix_streams() ->
    in_folder(fun(Folder) ->
        Address = {local, list_to_binary(Folder ++ "/stream")},
        {ok, L} = gen_tcp:listen(0, [{ifaddr, Address}, {packet, 2}, {nodelay, true}]),
        {ok, C} = gen_tcp:connect(Address, 0, [{packet, 2}, ?PASSIVE]),
        {ok, S} = gen_tcp:accept(L),
        [inet:peername(C) =:= {ok, Address}, inet:sockname(S) =:= {ok, Address}, inet:peername(S),
         gen_tcp:send(C, "a"), next(S), gen_tcp:send(S, "b"), gen_tcp:close(S), gen_tcp:recv(C, 0),
         gen_tcp:recv(C, 0), gen_tcp:listen(0, [{ifaddr, Address}]), gen_tcp:close(L),
         gen_tcp:connect(Address, 0, []), gen_tcp:connect({local, Folder ++ "/none"}, 0, [])]
    end).

-spec unix_datagrams() -> term().
unix_datagrams() ->
    in_folder(fun(Folder) ->
        Address = {local, list_to_binary([0, Folder])},
        {ok, Named} = gen_udp:open(0, [{ifaddr, Address}, ?PASSIVE]),
        {ok, Nameless} = gen_udp:open(0, [local]),
        [gen_udp:send(Named, Address, 0, "a"), gen_udp:recv(Named, 0) =:= {ok, {Address, 0, "a"}},
         gen_udp:send(Nameless, Address, 0, "b"), gen_udp:recv(Named, 0)]
    end).

-spec files() -> term().
files() ->
    in_folder(fun(Folder) ->
        {Name, Large} = {Folder ++ "/file", << <<N:32>> || N <- lists:seq(1, 200000) >>},
        ok = file:write_file(Name, Large),
        {ok, File} = file:open(Name, [read, raw]),
        {C, S} = pair([{packet, 4}], [binary, ?PASSIVE]),
        Parts = [{file:sendfile(File, C, At, Count, []), gen_tcp:recv(S, 4)} || {At, Count} <- [{4, 4}, {799996, 9}]],
        {_, Monitor} = spawn_monitor(fun() -> exit(gen_tcp:recv(S, byte_size(Large)) =:= {ok, Large}) end),
        [Parts, file:sendfile(File, C, 900000, 0, []), file:sendfile(Name, C),
         receive {'DOWN', Monitor, _, _, IsWhole} -> IsWhole end, file:position(File, cur)]
    end).

-spec requests() -> term().
requests() ->
    {ok, L} = gen_tcp:listen(0, [{ip, ?LOCAL}, binary]),
    {ok, Port} = inet:port(L),
    Answer = fun(S, {ok, Number}) -> receive {inet_async, S, Number, Result} -> Result end end,
    TimedOut = Answer(L, prim_inet:async_accept(L, 1)),
    Accepting = prim_inet:async_accept(L, -1),
    {ok, C} = gen_tcp:connect(?LOCAL, Port, []),
    {ok, S} = Answer(L, Accepting),
    Receiving = prim_inet:async_recv(S, 2, -1),
    [TimedOut, inet:getopts(S, [active]), prim_inet:async_recv(S, 2, -1), gen_tcp:send(C, "abc"),
     Answer(S, Receiving), gen_tcp:close(C), Answer(S, prim_inet:async_recv(S, 2, -1))].

-spec adoption() -> term().
adoption() ->
    {C, S} = pair([?PASSIVE], [?PASSIVE]),
    {ok, Fd} = inet:getfd(S),
    {ok, Adopted} = gen_tcp:fdopen(Fd, [?PASSIVE, binary]),
    [gen_tcp:send(Adopted, "a"), gen_tcp:recv(C, 0), gen_tcp:send(C, "b"), gen_tcp:recv(Adopted, 0)].

-spec raw_options() -> term().
raw_options() ->
    {C, S} = pair([{raw, 6, 1, <<1:32/native>>}], [{bind_to_device, <<"lo">>}]),
    [inet:getopts(C, [nodelay, {raw, 6, 1, 4}, {raw, 6, 9999, 4}]), inet:setopts(C, [{raw, 6, 1, <<0:32>>}]),
     inet:getopts(C, [{raw, 6, 1, <<7:32>>}]), inet:getopts(S, [bind_to_device]), inet:getopts(C, [{raw, a, b, c}])].

-spec machine() -> term().
machine() ->
    {ok, Interfaces} = inet:getifaddrs(),
    [lists:keyfind("lo", 1, Interfaces), lists:member("lo", element(2, inet:getiflist())),
     [inet:ifget("lo", [Name]) || Name <- [addr, netmask, flags, mtu, hwaddr]],
     inet:getservbyname(ssh, tcp), inet:getservbyname("no-such", tcp), inet:getservbyport(22, tcp),
     inet:gethostbyaddr(?LOCAL), inet:gethostbyname("localhost"), inet:gethostname()].

%%% Support

udp(Options) ->
    {ok, S} = gen_udp:open(0, [{ip, ?LOCAL} | Options]),
    {ok, Port} = inet:port(S),
    {S, Port}.

pair(Client, Server) ->
    {ok, L} = gen_tcp:listen(0, [{ip, ?LOCAL} | Server]),
    {ok, Port} = inet:port(L),
    {ok, C} = gen_tcp:connect(?LOCAL, Port, Client),
    {ok, S} = gen_tcp:accept(L),
    ok = gen_tcp:close(L),
    {C, S}.

%% OTP's DNS client, which clustering libraries use, asks a server that has one answer.
-spec own_resolver() -> term().
own_resolver() ->
    {S, Port} = udp([?PASSIVE, binary]),
    spawn_link(fun() ->
        {ok, {Ip, From, <<Id:16, _:80, Question/binary>>}} = gen_udp:recv(S, 0),
        Answer = <<16#C00C:16, 1:16, 1:16, 60:32, 4:16, 10, 1, 2, 3>>,
        gen_udp:send(S, Ip, From, [<<Id:16, 16#8180:16, 1:16, 1:16, 0:32>>, Question, Answer])
    end),
    [inet_res:lookup("shop.example", in, a, [{nameservers, [{?LOCAL, Port}]}, {edns, false}]),
     inet_db:res_option(lookup), inet_db:gethostname()].

%% A closed socket's address is free at once, whatever programs are starting.
-spec beside_programs() -> term().
beside_programs() ->
    in_folder(fun(Folder) ->
        Address = {local, list_to_binary([0, Folder])},
        {_, Started} = spawn_monitor(fun() -> [os:cmd("true") || _ <- lists:seq(1, 100)] end),
        rebind(Address, Started)
    end).

rebind(Address, Until) ->
    {ok, S} = gen_udp:open(0, [{ifaddr, Address}]),
    ok = gen_udp:close(S),
    receive {'DOWN', Until, _, _, Why} -> Why after 0 -> rebind(Address, Until) end.

in_folder(Fun) ->
    Folder = string:trim(os:cmd("mktemp -d")),
    try Fun(Folder) after file:del_dir_r(Folder) end.

next(S) ->
    receive
        {udp, S, _, _, Data} -> {udp, Data};
        {Tag, S} -> Tag;
        {Tag, S, What} -> {Tag, What}
    after 20000 -> error(silence)
    end.
