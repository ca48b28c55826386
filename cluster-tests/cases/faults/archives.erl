%% The libraries that rest on zlib's streams and on files in memory: zip, erl_tar, disk_log and dets.
-module(archives).
-export([main/0]).

main() ->
    ok = file:make_dir("archives.tmp"),
    ok = file:set_cwd("archives.tmp"),
    Files = [{"a.txt", binary:copy(<<"some text, ">>, 5000)}, {"d/empty", <<>>}, {"d/b.bin", rand:bytes(40000)}],
    Same = fun({ok, Read}) -> lists:sort(Read) =:= lists:sort(Files) end,

    {ok, {_, Zipped}} = zip:create("m.zip", Files, [memory]),
    {ok, _} = zip:create("f.zip", Files),
    {ok, Names} = zip:extract("f.zip", [{cwd, "unzipped"}]),
    {ok, Zip} = zip:zip_open("f.zip", [memory]),
    show(zip, [byte_size(Zipped) < 45000, Same(zip:extract(Zipped, [memory])), Names,
               zip:zip_get("a.txt", Zip) =:= {ok, hd(Files)}, zip:zip_close(Zip)]),

    [begin
        ok = erl_tar:create("f.tar", Files, Options),
        {ok, Tar} = file:read_file("f.tar"),
        show({tar, Options}, [erl_tar:table("f.tar", Options), Same(erl_tar:extract("f.tar", [memory | Options])),
                              Same(erl_tar:extract({binary, Tar}, [memory | Options]))])
     end || Options <- [[], [compressed]]],

    [begin
        Options = [{name, Type}, {file, atom_to_list(Type)}, {type, Type}, {size, Size}, {quiet, true}],
        {ok, Log} = disk_log:open(Options),
        [ok = disk_log:log(Log, {entry, N}) || N <- lists:seq(1, 200)],
        ok = disk_log:close(Log),
        {ok, Log} = disk_log:open(Options),
        Terms = chunks(Log, start),
        show({disk_log, Type}, [length(Terms), lists:last(Terms), disk_log:close(Log)])
     end || {Type, Size} <- [{halt, infinity}, {wrap, {1000, 3}}]],
    {ok, Rotated} = disk_log:open([{name, r}, {file, "r"}, {type, rotate}, {format, external}, {size, {10, 2}}]),
    [ok = disk_log:blog(Rotated, Line) || Line <- ["first line", "other line", "third line"]],
    ok = disk_log:close(Rotated),
    show({disk_log, rotate}, [{Name, zlib:gunzip(element(2, file:read_file(Name)))} || Name <- filelib:wildcard("r.*.gz")]),

    {ok, Table} = dets:open_file(t, [{ram_file, true}]),
    ok = dets:insert(Table, [{N, N} || N <- lists:seq(1, 500)]),
    ok = dets:close(Table),
    {ok, Table} = dets:open_file(t, []),
    show(dets, [dets:info(Table, size), dets:lookup(Table, 77), dets:close(Table)]),
    ok = file:set_cwd(".."),
    ok = file:del_dir_r("archives.tmp").

chunks(Log, From) ->
    case disk_log:chunk(Log, From) of eof -> []; {Next, Terms} -> Terms ++ chunks(Log, Next) end.

show(Label, Result) -> io:format("~w: ~0p~n", [Label, Result]).
