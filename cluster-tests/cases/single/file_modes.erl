%% The modes ram, compressed, compressed_one and delayed_write.
-module(file_modes).
-export([main/0]).

main() ->
    Steps = [{read, [3]}, {write, ["XY"]}, {position, [cur]}, {pread, [[{0, 2}, {99, 1}, {1, 0}]]}, {pwrite, [12, "z"]},
             {position, [{eof, -3}]}, {read, [9]}, {read, [1]}, {read, [0]}, {position, [{cur, -99}]}, {pread, [-1, 1]},
             {position, [15]}, {truncate, []}, {pread, [0, 99]}, {position, [2]}, {truncate, []}, {write, [[256]]},
             {pwrite, [[{4, "a"}, {-1, "b"}]]}, {sync, []}, {advise, [0, 0, normal]}, {allocate, [0, 9]}, {pread, [0, 99]},
             {close, []}, {read, [1]}, {close, []}],
    [show(Modes, steps(["one", <<" two">>], Modes, Steps))
     || Modes <- [[ram, read, write, binary], [ram, read, write], [ram], [ram, write]]],
    show(bad_ram, [file:open(Data, [ram | Modes]) || {Data, Modes} <- [{[bad], []}, {"", [append]}]]),
    Large = binary:copy(<<"0123456789">>, 60000),
    {ok, Ram} = file:open(Large, [ram, read, write, binary]),
    ok = file:pwrite(Ram, byte_size(Large), Large),
    show(large_ram, {ram_file:get_size(Ram), ram_file:get_file(Ram) =:= {ok, <<Large/binary, Large/binary>>}}),

    Name = "file_modes.tmp",
    show(deflated, steps(Name, [write, compressed], [{write, ["one\r\ntwo\n"]}, {position, [11]}, {write, ["end"]},
                                                     {position, [0]}, {read, [1]}, {close, []}])),
    {ok, Packed} = file:read_file(Name),
    show(gunzipped, zlib:gunzip(Packed)),
    ok = file:write_file(Name, zlib:gzip("\nmore"), [append]),
    Reads = [{read_line, []}, {read, [2]}, {position, [1]}, {read, [99]}, {read, [1]}, {close, []}],
    [show(Modes, steps(Name, Modes, Reads)) || Modes <- [[compressed], [compressed, raw, binary], [compressed_one, binary]]],
    show(both_ways, file:open(Name, [read, write, compressed])),

    {ok, Delayed} = file:open(Name, [raw, write, {delayed_write, 4, 60000}]),
    show(delayed, [begin ok = file:F(Delayed, Arg), filelib:file_size(Name) end || {F, Arg} <- [{write, "ab"}, {write, "cd"}, {write, "e"}]]),
    show(closed, {file:close(Delayed), file:read_file(Name), file:delete(Name)}).

steps(File, Modes, Steps) ->
    {ok, Fd} = file:open(File, Modes),
    [apply(file, Op, [Fd | Args]) || {Op, Args} <- Steps].

show(Label, Result) -> io:format("~w: ~0p~n", [Label, Result]).
