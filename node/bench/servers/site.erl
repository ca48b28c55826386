%% A web site on Cowboy, on loopback, with and without TLS.
-module(site).
-export([main/0, init/2, websocket_init/1, websocket_handle/2, websocket_info/2]).
-include_lib("public_key/include/public_key.hrl").

-type page() :: hello | body | echo | greeting.

%% Serves the current folder under /files. It writes the authority's certificate to ca.pem, and then
%% prints the plain port and the secure one.
-spec main() -> ok.
main() ->
    {ok, _} = application:ensure_all_started(cowboy),
    Routes = [{[$/ | atom_to_list(Page)], ?MODULE, Page} || Page <- [hello, body, echo, greeting]],
    Files = {"/files/[...]", cowboy_static, {dir, "."}},
    Options = #{
        env => #{dispatch => cowboy_router:compile([{'_', [Files | Routes]}])},
        stream_handlers => [cowboy_compress_h, cowboy_stream_h],
        max_keepalive => infinity
    },
    Loopback = {ip, {127, 0, 0, 1}},
    {ok, _} = cowboy:start_clear(plain, [Loopback], Options),
    {ok, _} = cowboy:start_tls(secure, [Loopback | certificate()], Options),
    io:format("ports ~b ~b~n", [ranch:get_port(plain), ranch:get_port(secure)]).

-spec certificate() -> [ssl:tls_server_option()].
certificate() ->
    Key = [{key, {namedCurve, secp256r1}}, {digest, sha256}],
    Name = #'Extension'{extnID = ?'id-ce-subjectAltName', extnValue = [{iPAddress, [127, 0, 0, 1]}]},
    Options = public_key:pkix_test_data(#{root => Key, peer => [{extensions, [Name]} | Key]}),
    Authorities = proplists:get_value(cacerts, Options),
    Pem = public_key:pem_encode([{'Certificate', Der, not_encrypted} || Der <- Authorities]),
    ok = file:write_file("ca.pem", Pem),
    Options.

-spec init(cowboy_req:req(), page()) -> {ok | cowboy_websocket, cowboy_req:req(), page()}.
init(Request, hello) ->
    {ok, cowboy_req:reply(200, #{}, <<"Hello\n">>, Request), hello};
init(Request, body) ->
    {ok, Body, Read} = cowboy_req:read_body(Request),
    {ok, cowboy_req:reply(200, #{}, Body, Read), body};
init(Request, Page) ->
    {cowboy_websocket, Request, Page}.

-spec websocket_init(page()) -> {cowboy_websocket:commands(), page()}.
websocket_init(greeting) -> {[{text, <<"welcome">>}, close], greeting};
websocket_init(echo) -> {[], echo}.

-spec websocket_handle(cow_ws:frame(), page()) -> {cowboy_websocket:commands(), page()}.
websocket_handle(Frame, Page) -> {[Frame], Page}.

-spec websocket_info(term(), page()) -> {cowboy_websocket:commands(), page()}.
websocket_info(_, Page) -> {[], Page}.
