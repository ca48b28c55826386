%% Ports to programs. Each function gives the same on OTP.
-module(port_cases).
-export([streams/0, lines/0, packets/0, statuses/0, arguments/0, environment/0, descriptors/0,
         refusals/0, messages/0, bad_messages/0, links/0, owners/0, names/0, info/0, busy/0,
         queue_outlives_close/0, broken_pipe/0]).

-spec streams() -> term().
streams() ->
    [run("printf abc", Options) || Options <- [[], [binary], [in], [exit_status]]]
    ++ [run("printf abc >&2", [stderr_to_stdout]), until_eof(shell("printf abc", [eof, exit_status]))].

-spec lines() -> term().
lines() ->
    [run("printf '" ++ Text ++ "'", [{line, 4}, exit_status])
     || Text <- ["\\n\\n", "abcd\\nabcde\\nabcdefgh\\nab", "ab\\r\\nabcd\\r\\na\\rb\\n", "abcd"]]
    ++ [run("echo ab", [line, binary])].

-spec packets() -> term().
packets() ->
    process_flag(trap_exit, true),
    Large = binary:copy(<<"0123456789">>, 30000),
    Echo = fun(Width, Data) ->
        Port = open_port({spawn, "cat"}, [binary, {packet, Width}]),
        port_command(Port, Data),
        receive {Port, {data, Back}} -> Back =:= iolist_to_binary(Data); {'EXIT', Port, Why} -> Why end
    end,
    [Echo(1, []), Echo(1, <<0:2040>>), Echo(1, <<0:2048>>), Echo(2, ["a", <<"b">>]), Echo(4, Large),
     run("printf '\\001a\\003b'", [{packet, 1}])].

-spec statuses() -> term().
statuses() ->
    [run(Line, [exit_status]) || Line <- ["exit 0", "exit 200", "kill -9 $$"]]
    ++ [run("true", [{cd, "/no/such/folder"}, exit_status])].

-spec arguments() -> term().
arguments() ->
    process_flag(trap_exit, true),
    Args = ["-c", "printf '%s|' \"$0\" \"$@\"", "zero", <<"a b">>, "", "\x{e9}"],
    [lists:sublist(text(open_port({spawn_executable, <<"/bin/sh">>}, [{args, Args}])), 10),
     text(open_port({spawn_executable, "/bin/cat"}, [{arg0, "dog"}, {args, ["/proc/self/cmdline"]}])),
     text(open_port({spawn, "echo 'a  b' c"}, [])), text(open_port({spawn, <<"pwd">>}, [{cd, <<"/">>}]))].

-spec environment() -> term().
environment() ->
    [os:putenv(Name, "node") || Name <- ["PORT_A", "PORT_B", "PORT_C"]],
    run("echo $PORT_A ${PORT_B-unset} ${PORT_C-unset} $PORT_D",
        [{env, [{"PORT_B", false}, {"PORT_C", ""}, {"PORT_D", "port"}]}]).

-spec descriptors() -> term().
descriptors() ->
    Port = shell("head -c 2 <&3 >&4", [nouse_stdio]),
    port_command(Port, "ab"),
    {ok, Listener} = gen_tcp:listen(0, [{ip, loopback}, {active, false}]),
    {ok, Number} = inet:port(Listener),
    {ok, Client} = gen_tcp:connect({127, 0, 0, 1}, Number, [{active, false}]),
    {ok, Server} = gen_tcp:accept(Listener),
    {ok, Fd} = inet:getfd(Server),
    Both = open_port({fd, Fd, Fd}, [{packet, 1}, eof]),
    port_command(Both, "out"),
    [text(Port), gen_tcp:recv(Client, 4), gen_tcp:send(Client, [2, "in"]), gen_tcp:shutdown(Client, write),
     until_eof(Both)].

-spec refusals() -> term().
refusals() ->
    Options = [a, {packet, 3}, {line, 0}, {env, [a]}, {env, [{"A", b}]},
               {env, [{"A=B", "c"}]}, {args, ["a"]}, {cd, 1},
               {parallelism, a}, {busy_limits_port, {0, 1}}],
    Closed = open_port({spawn, "cat"}, []),
    port_close(Closed),
    Open = open_port({spawn, "cat"}, []),
    [[e(fun() -> open_port({spawn, "true"}, [Option]) end) || Option <- Options],
     [e(fun() -> open_port(Name, []) end)
      || Name <- [a, {spawn, 1}, {fd, a, b}, {spawn_executable, "/no/such"}, {spawn_executable, "/etc/passwd"}]],
     e(fun() -> open_port({spawn, "true"}, [line, {packet, 1}]) end),
     [e(Call) || Call <- [fun() -> port_command(Closed, "a") end, fun() -> port_close(Closed) end,
                          fun() -> link(Closed) end, fun() -> port_command(Open, a) end,
                          fun() -> port_command(Open, "a", [force]) end, fun() -> port_command(Open, "a", [a]) end,
                          fun() -> port_connect(Open, a) end, fun() -> erlang:port_call(Open, 0, a) end]]].

-spec messages() -> term().
messages() ->
    process_flag(trap_exit, true),
    Port = open_port({spawn, "cat"}, []),
    Heir = spawn(fun() -> receive stop -> ok end end),
    Port ! {self(), {command, "a"}},
    Echo = next(Port),
    Port ! {self(), {connect, Heir}},
    Connected = [next(Port), erlang:port_info(Port, links) =:= {links, [self()]}],
    port_connect(Port, self()),
    Heir ! stop,
    Port ! {self(), close},
    [Echo, Connected | drain(Port)].

-spec bad_messages() -> term().
bad_messages() ->
    process_flag(trap_exit, true),
    Port = open_port({spawn, "cat"}, []),
    [begin Port ! Message, next(Port) end || Message <- [a, {self(), {command, a}}, {spawn(fun() -> ok end), close}]].

-spec links() -> term().
links() ->
    process_flag(trap_exit, true),
    Linked = fun(Last) ->
        Port = open_port({spawn, "cat"}, []),
        {_, Monitor} = spawn_monitor(fun() -> link(Port), Last(Port) end),
        receive {'DOWN', Monitor, _, _, _} -> ok end,
        exit(Port, kill),
        next(Port)
    end,
    Closed = open_port({spawn, "cat"}, []),
    Monitor = monitor(port, Closed),
    [Linked(fun(_) -> ok end), Linked(fun(_) -> exit(crash) end), Linked(fun(Port) -> exit(Port, normal) end),
     port_close(Closed), next(Closed), down(Monitor), link(Closed), next(Closed)].

-spec owners() -> term().
owners() ->
    Me = self(),
    Owner = spawn(fun() -> Me ! open_port({spawn, "cat"}, []), receive stop -> exit(gone) end end),
    Port = receive Opened when is_port(Opened) -> Opened end,
    Monitor = monitor(port, Port),
    Owner ! stop,
    {_, Done} = spawn_monitor(fun() -> Kept = open_port({spawn, "cat"}, []), unlink(Kept), exit(Kept) end),
    Left = down(Done),
    [down(Monitor), port_connect(Left, Me), port_command(Left, "a"), next(Left), port_close(Left)].

-spec names() -> term().
names() ->
    Port = open_port({spawn, "cat"}, []),
    Before = [register(kitten, Port), e(fun() -> register(kitten, self()) end), e(fun() -> register(cat, Port) end),
              whereis(kitten) =:= Port, lists:member(kitten, registered()), hd(erlang:port_info(kitten))],
    Monitor = monitor(port, kitten),
    kitten ! {self(), {command, "a"}},
    [Before, next(Port), unregister(kitten), register(kitten, Port), port_close(kitten),
     receive {'DOWN', Monitor, port, {Name, _}, Why} -> {Name, Why} end, whereis(kitten)].

-spec info() -> term().
info() ->
    Port = shell("echo $$; exec cat", [line, {parallelism, true}]),
    {data, {eol, Pid}} = next(Port),
    port_command(Port, "abc\n"),
    [next(Port), erlang:port_info(Port, os_pid) =:= {os_pid, list_to_integer(Pid)},
     [Item || {Item, _} <- erlang:port_info(Port)], lists:member(Port, element(2, process_info(self(), links))),
     [erlang:port_info(Port, Item) || Item <- [name, output, parallelism, queue_size, monitors]],
     erlang:port_get_data(Port), erlang:port_set_data(Port, {a}), erlang:port_get_data(Port)].

%% A sender waits while the queue is full, until the port closes.
-spec busy() -> term().
busy() ->
    process_flag(trap_exit, true),
    Port = shell("echo $$; exec sleep 60", [line]),
    {data, {eol, Pid}} = next(Port),
    Fill = fun Fill() -> port_command(Port, <<0:800000>>, [nosuspend]) andalso Fill() end,
    Refused = Fill(),
    {_, Sender} = spawn_monitor(fun() -> exit(e(fun Send() -> port_command(Port, <<0:800000>>), Send() end)) end),
    exit(Port, kill),
    [Refused, down(Sender), run("kill " ++ Pid, [])].

-spec queue_outlives_close() -> term().
queue_outlives_close() ->
    {data, {eol, Folder}} = next(shell("mktemp -d", [line])),
    run("mkfifo count", [{cd, Folder}]),
    Port = shell("wc -c > count", [{cd, Folder}, out]),
    port_command(Port, <<0:8000000>>),
    port_close(Port),
    run("cat count; rm -r " ++ Folder, [{cd, Folder}]).

-spec broken_pipe() -> term().
broken_pipe() ->
    process_flag(trap_exit, true),
    Port = shell("exec <&-; echo shut", [eof, line]),
    [until_eof(Port, keep), port_command(Port, "a"), next(Port)].

%%% Support

shell(Line, Options) -> open_port({spawn_executable, "/bin/sh"}, [{args, ["-c", Line]} | Options]).

run(Line, Options) ->
    process_flag(trap_exit, true),
    drain(shell(Line, Options)).

text(Port) ->
    process_flag(trap_exit, true),
    Monitor = monitor(port, Port),
    down(Monitor),
    Gather = fun Gather() -> receive {Port, {data, Data}} -> Data ++ Gather() after 0 -> [] end end,
    Gather().

drain(Port) -> case next(Port) of {'EXIT', _} = Exit -> [Exit]; Event -> [Event | drain(Port)] end.

until_eof(Port) -> {until_eof(Port, keep), port_close(Port)}.
until_eof(Port, keep) -> case next(Port) of eof -> [eof]; Event -> [Event | until_eof(Port, keep)] end.

next(Port) -> receive {Port, Event} -> Event; {'EXIT', Port, Why} -> {'EXIT', Why} after 20000 -> error(silence) end.
down(Monitor) -> receive {'DOWN', Monitor, _, _, Why} -> Why end.
e(Fun) -> try Fun() catch Class:Reason -> {Class, Reason} end.
