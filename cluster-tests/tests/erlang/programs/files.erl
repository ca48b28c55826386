%% The modules file, filelib and os, in the current folder.
-module(files).
-export([main/0]).
-include_lib("kernel/include/file.hrl").

-spec main() -> ok.
main() ->
    ok = file:make_dir("scratch"),
    ok = file:set_cwd("scratch"),
    whole(),
    [opened(Modes) || Modes <- [[], [binary], [raw], [raw, binary, read_ahead, delayed_write]]],
    text(),
    folders(),
    details(),
    owners(),
    system(),
    ok = file:set_cwd(".."),
    show(file:del_dir_r("scratch")).

whole() ->
    show([file:write_file("a", ["one\r\n", <<"two\n">>, $3]), file:read_file(<<"a">>)]),
    show([file:write_file("a", "!", [append]), file:read_file([a]), file:copy("a", "b")]),
    show([file:read_file(Name) || Name <- ["none", ".", "a/b", [0], 1, lists:duplicate(9999, $a)]]),
    show([prim_file:read_file(Name) || Name <- [$a, [$a | $b]]]),
    show([file:write_file("c", [atom]), file:open("a", [write, exclusive]), file:open(".", [])]).

opened(Modes) ->
    {ok, _} = file:copy("a", "b"),
    {ok, File} = file:open("b", [read, write | Modes]),
    show([
        file:read_line(File), file:read(File, 2), file:position(File, cur), file:write(File, "O"),
        file:pread(File, 4, 1 bsl 20), file:pread(File, [{0, 1}, {99, 1}]),
        file:pread(File, 1, 0), file:change_owner("b", -1, -1),
        file:pwrite(File, [{0, "N"}, {12, "?"}]), file:position(File, {eof, -2}),
        file:read(File, 9), file:read(File, 1), file:read(File, 0), file:position(File, -1),
        file:position(File, 9), file:truncate(File), file:sync(File), file:close(File),
        file:read_file("b")
    ]).

text() ->
    {ok, File} = file:open("terms", [write, {encoding, utf8}]),
    io:format(File, "~tp.~n~p.~n", [{name, [8364]}, #{k => 1.5}]),
    show([file:close(File), file:consult("terms"), file:consult("a")]).

folders() ->
    show([filelib:ensure_dir("x/y/z"), file:make_dir("x"), file:del_dir("x"), file:delete("x")]),
    show([file:rename("b", "x/y/b.txt"), file:make_symlink("a", "link"), file:read_link("link")]),
    {ok, Names} = file:list_dir("."),
    show([lists:sort(Names), filelib:wildcard("**/*.txt"), file:list_dir("a")]),
    {ok, Here} = file:get_cwd(),
    show([filename:basename(Here), filelib:is_dir("x"), filelib:file_size("a")]).

details() ->
    Time = {{2020, 2, 29}, {23, 59, 58}},
    show([file:change_mode("a", 8#640), file:change_time("a", Time), filelib:last_modified("a")]),
    [
        show({Type, Size, Access, Mode, Links, Written})
     || Unit <- [local, universal, posix],
        {ok, #file_info{
            type = Type, size = Size, access = Access, mode = Mode, links = Links, mtime = Written
        }} <- [file:read_file_info("link", [{time, Unit}])]
    ],
    {ok, #file_info{type = Link}} = file:read_link_info("link"),
    {ok, File} = file:open("a", [raw]),
    {ok, #file_info{size = Length}} = file:read_file_info(File),
    show([Link, Length, file:read_file_info("none"), file:read_file_info("a", [{time, odd}])]),
    {ok, table} = dets:open_file(table, []),
    show([dets:insert(table, {k, 1}), dets:sync(table), dets:lookup(table, k), dets:close(table)]).

owners() ->
    {ok, File} = file:open("a", [raw]),
    {_, Monitor} = spawn_monitor(fun() ->
        exit(try file:read(File, 1) catch error:Why -> Why end)
    end),
    receive {'DOWN', Monitor, _, _, Reason} -> show(Reason) end,
    show([file:write(File, "x"), file:close(File), file:read(File, 1), file:close(File)]).

system() ->
    show([os:putenv("GREETING", "hi"), os:getenv("GREETING"), os:cmd("echo $GREETING >&2")]),
    show([lists:keyfind("GREETING", 1, os:env()), os:unsetenv("GREETING"), os:getenv("GREETING", no)]),
    show([os:type(), os:find_executable("sh"), os:find_executable("no such program")]),
    show([command("echo a; exit 3", #{}), command("echo a; kill -9 $$", #{})]),
    show(command("echo abcdef; exit 3", #{max_size => 2})),
    show([init:get_argument(unknown), list_to_integer(os:getpid()) > 0]).

command(Line, Options) ->
    try os:cmd(Line, Options#{exception_on_failure => true}) catch error:Why -> Why end.

show(Term) -> io:format("~w~n", [Term]).
