%% The clients and servers of OTP that stand on crypto and asn1.
-module(secured).
-export([main/0]).

main() ->
    {ok, _} = application:ensure_all_started([ssl, inets, ssh]),
    {ok, Home} = file:get_cwd(),
    ok = file:write_file("page.txt", "a page"),
    io:format("~0p~n~0p~n", [https(Home), ssh(Home)]).

https(Home) ->
    Key = [{key, {namedCurve, secp256r1}}, {digest, sha256}],
    Chain = #{root => Key, peer => Key},
    #{server_config := Server, client_config := Client} =
        public_key:pkix_test_data(#{server_chain => Chain, client_chain => Chain}),
    {ok, Httpd} = inets:start(httpd, [
        {port, 0}, {bind_address, {127, 0, 0, 1}}, {server_name, "test"},
        {server_root, Home}, {document_root, Home}, {socket_type, {ssl, Server}}
    ]),
    [{port, Port}] = httpd:info(Httpd, [port]),
    Url = "https://127.0.0.1:" ++ integer_to_list(Port) ++ "/page.txt",
    Tls = [{verify, verify_peer}, {server_name_indication, disable} | Client],
    {ok, {Status, _, Body}} = httpc:request(get, {Url, []}, [{ssl, Tls}], []),
    {Status, Body}.

ssh(Home) ->
    HostKey = public_key:generate_key({namedCurve, secp256r1}),
    Pem = public_key:pem_encode([public_key:pem_entry_encode('ECPrivateKey', HostKey)]),
    ok = file:write_file("ssh_host_ecdsa_key", Pem),
    {ok, Daemon} = ssh:daemon(loopback, 0, [
        {system_dir, Home}, {user_dir, Home}, {user_passwords, [{"ada", "secret"}]},
        {subsystems, [ssh_sftpd:subsystem_spec([{root, Home}])]}
    ]),
    {port, Port} = ssh:daemon_info(Daemon, port),
    {ok, Channel, _} = ssh_sftp:start_channel("127.0.0.1", Port, [
        {user, "ada"}, {password, "secret"}, {user_dir, Home},
        {silently_accept_hosts, true}, {save_accepted_host, false}, {user_interaction, false}
    ]),
    ssh_sftp:read_file(Channel, "/page.txt").
