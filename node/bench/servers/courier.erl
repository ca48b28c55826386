%% Sends numbered messages through a broker on loopback, with RabbitMQ's own client.
-module(courier).
-export([publish/3, consume/3]).
-include_lib("amqp_client/include/amqp_client.hrl").

%% How many messages may await their confirmation, or their acknowledgement.
-define(WINDOW, 200).
-define(TIMEOUT, 60).

%% A durable queue has its type as its name.
-type queue() :: classic | quorum.

%% Returns when the broker has confirmed them all.
-spec publish(inet:port_number(), queue(), pos_integer()) -> ok.
publish(Port, Queue, Count) ->
    with_queue(Port, Queue, fun(Channel, Name) ->
        #'confirm.select_ok'{} = amqp_channel:call(Channel, #'confirm.select'{}),
        Send = fun(Number) ->
            Message = #amqp_msg{props = #'P_basic'{delivery_mode = 2}, payload = payload(Number)},
            ok = amqp_channel:call(Channel, #'basic.publish'{routing_key = Name}, Message),
            IsDue = Number rem ?WINDOW =:= 0 orelse Number =:= Count,
            true = not IsDue orelse amqp_channel:wait_for_confirms(Channel, ?TIMEOUT)
        end,
        lists:foreach(Send, lists:seq(1, Count))
    end).

%% Fails unless the queue holds just those messages, in order.
-spec consume(inet:port_number(), queue(), non_neg_integer()) -> ok.
consume(Port, Queue, Count) ->
    with_queue(Port, Queue, fun(Channel, Name) ->
        #'basic.qos_ok'{} = amqp_channel:call(Channel, #'basic.qos'{prefetch_count = ?WINDOW}),
        #'basic.consume_ok'{} = amqp_channel:subscribe(Channel, #'basic.consume'{queue = Name}, self()),
        Take = fun(Number) ->
            receive
                {#'basic.deliver'{delivery_tag = Tag}, #amqp_msg{payload = Payload}} ->
                    Payload = payload(Number),
                    amqp_channel:cast(Channel, #'basic.ack'{delivery_tag = Tag})
            after ?TIMEOUT * 1000 -> error({missing, Number})
            end
        end,
        lists:foreach(Take, lists:seq(1, Count)),
        #'basic.get_empty'{} = amqp_channel:call(Channel, #'basic.get'{queue = Name})
    end).

-spec with_queue(inet:port_number(), queue(), fun((pid(), binary()) -> term())) -> ok.
with_queue(Port, Queue, Use) ->
    {ok, Connection} = amqp_connection:start(#amqp_params_network{host = "127.0.0.1", port = Port}),
    {ok, Channel} = amqp_connection:open_channel(Connection),
    Name = atom_to_binary(Queue),
    Type = {<<"x-queue-type">>, longstr, Name},
    Declare = #'queue.declare'{queue = Name, durable = true, arguments = [Type]},
    #'queue.declare_ok'{} = amqp_channel:call(Channel, Declare),
    Use(Channel, Name),
    ok = amqp_channel:close(Channel),
    ok = amqp_connection:close(Connection).

-spec payload(pos_integer()) -> binary().
payload(Number) -> binary:copy(<<Number:64>>, 128).
