%% The modules `socket` and `net`. Each function gives the same on OTP.
-module(socket_cases).
-export([streams/0, refusals/0, selects/0, turns/0, closing/0, owners/0, datagrams/0, batches/0,
         descriptors/0, files/0, options/0, own_options/0, backend/0, interfaces/0, names/0]).

-spec streams() -> term().
streams() ->
    {A, B} = pair(),
    Long = binary:copy(<<"0123456789">>, 1000000),
    [socket:send(A, ["ab", <<"cde">>]), socket:recv(B, 2, [peek]), socket:recv(B, 2), socket:recv(B, 9, 20),
     socket:recv(B, 0, 0), socket:sendv(A, lists:duplicate(3000, <<"x">>)), byte_size(ok(socket:recv(B, 3000))),
     is_pid(spawn_link(fun() -> socket:send(A, Long), socket:shutdown(A, write) end)),
     socket:recv(B, byte_size(Long)) =:= {ok, Long}, socket:recv(B), socket:peername(A) =:= socket:sockname(B),
     maps:with([read_byte], maps:get(counters, socket:info(B))),
     maps:with([domain, type, protocol, ctype, wstates], socket:info(B))].

-spec refusals() -> term().
refusals() ->
    {Listener, Address} = listener(),
    S = ok(socket:open(inet, stream)),
    [socket:bind(S, Address), socket:recv(S, 0, 0), socket:accept(S, 0), socket:accept(Listener, 0),
     socket:close(Listener), socket:connect(S, Address), socket:open(nothing, stream), socket:open(inet, nothing),
     socket:bind(S, #{family => inet, addr => nothing}), socket:peername(S),
     [try Call() catch error:Why -> Why end
      || Call <- [fun() -> socket:connect(S) end, fun() -> socket:shutdown(S, nothing) end,
                  fun() -> socket:close({'$socket', make_ref()}) end]]].

-spec selects() -> term().
selects() ->
    {A, B} = pair(),
    {select, Cancelled} = socket:recv(B, 0, nowait),
    First = [socket:cancel(B, Cancelled), socket:cancel(B, Cancelled) =:= {error, {invalid, Cancelled}}],
    Handle = make_ref(),
    {select, _} = socket:recv(B, 4, Handle),
    ok = socket:send(A, "ab"),
    receive {'$socket', B, select, Handle} -> ok end,
    {select, {_, Part}} = socket:recv(B, 4, Handle),
    ok = socket:close(B),
    [First, Part, receive {'$socket', B, abort, {Handle, Why}} -> Why end].

%% No sender's data lands inside another's, and a waiter that dies holds up nobody.
-spec turns() -> term().
turns() ->
    {A, B} = pair(),
    {Pid, Ref} = spawn_monitor(fun() -> {select, _} = socket:recv(B, 0, nowait) end),
    receive {'DOWN', Ref, _, Pid, normal} -> ok end,
    Size = 3000000,
    [spawn_link(fun() -> ok = socket:send(A, binary:copy(<<N>>, Size)) end) || N <- [1, 2, 3]],
    Parts = [ok(socket:recv(B, Size)) || _ <- [1, 2, 3]],
    lists:sort(Parts) =:= [binary:copy(<<N>>, Size) || N <- [1, 2, 3]].

-spec closing() -> term().
closing() ->
    {Listener, Address} = listener(),
    {select, _} = socket:accept(Listener, nowait),
    Monitor = socket:monitor(Listener),
    [lists:member(Listener, socket:which_sockets()), maps:get(num_acceptors, socket:info(Listener)),
     socket:close(Listener), socket:bind(ok(socket:open(inet, stream)), Address), socket:close(Listener),
     receive {'DOWN', Monitor, socket, Listener, Why} -> Why end, lists:member(Listener, socket:which_sockets()),
     socket:sockname(Listener), socket:accept(Listener), maps:get(owner, socket:info(Listener))].

-spec owners() -> term().
owners() ->
    {A, B} = pair(),
    Heir = spawn(fun() -> receive stop -> ok end end),
    [socket:setopt(A, {otp, controlling_process}, Heir), socket:getopt(A, {otp, controlling_process}) =:= {ok, Heir},
     socket:setopt(A, {otp, controlling_process}, self()), Heir ! stop, socket:recv(B)].

-spec datagrams() -> term().
datagrams() ->
    {S, Address} = udp(),
    [ok = socket:setopt(S, {ip, Option}, true) || Option <- [recvtos, recvttl, pktinfo, recvorigdstaddr]],
    Control = [#{level => ip, type => ttl, value => 7}, #{level => ip, type => tos, value => lowdelay}],
    ok = socket:sendmsg(S, #{addr => Address, iov => [<<"ab">>, <<"cd">>], ctrl => Control}),
    #{addr := Address, ctrl := Got} = Message = ok(socket:recvmsg(S, 3, 0, [], 9000)),
    {Gone, Nobody} = udp(),
    [maps:with([iov, flags], Message), [It || #{type := Type} = It <- Got, Type =/= origdstaddr],
     [Value =:= Address || #{type := origdstaddr, value := Value} <- Got],
     socket:sendto(S, <<>>, Address), socket:recvfrom(S) =:= {ok, {Address, <<>>}},
     socket:sendto(S, <<0:600000>>, Address), socket:sendmsg(S, #{addr => Address, iov => [a]}),
     socket:close(Gone), socket:connect(S, Nobody), is_pid(spawn(fun() -> socket:send(S, "a") end)), socket:recv(S)].

-spec batches() -> term().
batches() ->
    {S, Address} = udp(),
    ok = socket:sendmmsg(S, [#{addr => Address, iov => [<<N>>]} || N <- [1, 2, 3]], [], 9000),
    [[Data || #{iov := [Data]} <- ok(socket:recvmmsg(S, 2, 0, 0, [], 9000))] || _ <- [1, 2]].

%% A socket is passed over a Unix socket.
-spec descriptors() -> term().
descriptors() ->
    Own = #{family => local, path => <<0, "passing", (list_to_binary(os:getpid()))/binary>>},
    Carrier = ok(socket:open(local, dgram)),
    ok = socket:bind(Carrier, Own),
    {S, Address} = udp(),
    Rights = #{level => socket, type => rights, data => <<(ok(socket:getopt(S, {otp, fd}))):32/native>>},
    ok = socket:sendmsg(Carrier, #{addr => Own, iov => [<<"a">>], ctrl => [Rights]}),
    #{addr := Own, ctrl := [#{type := rights, data := <<Number:32/native>>}]} = ok(socket:recvmsg(Carrier)),
    Copy = ok(socket:open(Number)),
    [socket:sockname(Copy) =:= {ok, Address}, maps:with([type, protocol], socket:info(Copy)), socket:close(Carrier)].

-spec files() -> term().
files() ->
    {A, B} = pair(),
    Name = code:which(unicode_util),
    {ok, <<_:5/binary, Part:7/binary, _/binary>> = Whole} = file:read_file(Name),
    Reader = self(),
    spawn_link(fun() ->
        File = ok(file:open(Name, [raw])),
        Reader ! [socket:sendfile(A, File, 5, 7), socket:sendfile(A, File), socket:sendfile(A, File, 1 bsl 30, 0)]
    end),
    [socket:recv(B, 7) =:= {ok, Part}, socket:recv(B, byte_size(Whole)) =:= {ok, Whole}, receive Sent -> Sent end].

-spec options() -> term().
options() ->
    {Stream, {Datagram, _}} = {ok(socket:open(inet, stream)), udp()},
    Group = #{multiaddr => {239, 1, 2, 3}, interface => {127, 0, 0, 1}},
    [[change(Stream, Option, Value)
      || {Option, Value} <- [{{socket, linger}, #{onoff => true, linger => 3}}, {{socket, linger}, abort},
                             {{socket, keepalive}, true}, {{socket, keepalive}, 1}, {{socket, rcvbuf}, 5000},
                             {{tcp, nodelay}, true}, {{tcp, keepidle}, 9}, {{tcp, nothing}, 1}]],
     [change(Datagram, Option, Value)
      || {Option, Value} <- [{{ip, tos}, throughput}, {{ip, tos}, le}, {{ip, mtu_discover}, probe},
                             {{ip, multicast_if}, {127, 0, 0, 1}}, {{ip, add_membership}, Group}]],
     [socket:getopt(Datagram, {socket, Option}) || Option <- [domain, type, protocol, bindtodevice]],
     socket:setopt_native(Datagram, {ip, 2}, 9),
     [socket:getopt_native(Datagram, {ip, 2}, Wanted) || Wanted <- [integer, boolean, 4, nothing]],
     socket:is_supported(options, {tcp, nodelay}), socket:is_supported(ipv6)].

-spec own_options() -> term().
own_options() ->
    {A, B} = pair(),
    [[change(B, {otp, Option}, Value)
      || {Option, Value} <- [{meta, #{a => 1}}, {rcvbuf, {2, 9}}, {rcvbuf, 0}, {rcvbuf, 2}, {rcvctrlbuf, default},
                             {select_read, true}]],
     socket:send(A, "abc"), socket:recv(B), case socket:recv(B, 1, nowait) of {Tag, {_, Data}} -> {Tag, Data} end].

-spec backend() -> term().
backend() ->
    Options = [{inet_backend, socket}, binary, {ip, loopback}],
    Listener = ok(gen_tcp:listen(0, Options ++ [{packet, line}])),
    Client = ok(gen_tcp:connect("localhost", ok(inet:port(Listener)), Options)),
    Server = ok(gen_tcp:accept(Listener)),
    Datagram = ok(gen_udp:open(0, Options)),
    [gen_tcp:send(Client, "a\nb"), receive {tcp, Server, Line} -> Line end, inet:getstat(Client, [send_oct]),
     gen_tcp:close(Client), receive {tcp_closed, Server} -> closed end,
     gen_udp:send(Datagram, {127, 0, 0, 1}, ok(inet:port(Datagram)), "c"), receive {udp, Datagram, _, _, Data} -> Data end].

-spec interfaces() -> term().
interfaces() ->
    {S, _} = udp(),
    Requests = [gifaddr, gifbrdaddr, gifdstaddr, gifflags, gifindex, gifmtu, gifnetmask],
    [[socket:ioctl(S, Request, "lo") || Request <- Requests], socket:ioctl(S, gifname, 1), socket:ioctl(S, nread),
     socket:ioctl(S, gifmtu, "nothing"), [It || #{name := "lo"} = It <- ok(socket:ioctl(S, gifconf))],
     [It || #{name := "lo"} = It <- ok(net:getifaddrs(all))], hd(ok(net:if_names())), net:if_name2index("lo"),
     net:if_name2index("nothing"), net:if_index2name(1), net:if_index2name(1 bsl 30)].

-spec names() -> term().
names() ->
    Address = #{family => inet, addr => loopback, port => 22},
    [net:gethostname(), net:getaddrinfo("localhost"), net:getaddrinfo("127.0.0.1", "nothing"),
     net:getnameinfo(Address), net:getnameinfo(Address, [numerichost, numericserv]), net:getservbyname("ssh"),
     net:getservbyname("nothing"), net:getservbyport(22, tcp)].

ok({ok, Value}) -> Value.

change(Socket, Option, Value) -> {socket:setopt(Socket, Option, Value), socket:getopt(Socket, Option)}.

bound(Type) ->
    Socket = ok(socket:open(inet, Type)),
    ok = socket:bind(Socket, loopback),
    {Socket, ok(socket:sockname(Socket))}.

udp() -> bound(dgram).

listener() ->
    {Socket, _} = Bound = bound(stream),
    ok = socket:listen(Socket),
    Bound.

pair() ->
    {Listener, Address} = listener(),
    Client = ok(socket:open(inet, stream)),
    ok = socket:connect(Client, Address),
    {Client, ok(socket:accept(Listener))}.
