%% Names that aren't UTF-8, and what may be done with a file.
-module(file_names).
-export([main/0]).

-include_lib("kernel/include/file.hrl").

main() ->
    Raw = <<"file_names.tmp", 255>>,
    ok = file:make_dir(Raw),
    Link = filename:join(Raw, "link"),
    ok = file:make_symlink(<<"to", 255>>, Link),
    show([file:read_link(Link), file:read_link_all(Link), file:set_cwd(Raw)]),
    {ok, #file_info{access = Dangling}} = file:read_link_info(Link),
    {ok, Fd} = file:open(filename:join(Raw, "file"), [raw, write]),
    ok = file:change_mode(filename:join(Raw, "file"), 8#400),
    {ok, #file_info{access = Open}} = file:read_file_info(Fd),
    show([Dangling, Open, file:close(Fd), file:del_dir_r(Raw)]).

show(Result) -> io:format("~w~n", [Result]).
