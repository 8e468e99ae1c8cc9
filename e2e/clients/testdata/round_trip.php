<?php
require 'PhpAmqpLib/autoload.php';

use PhpAmqpLib\Connection\AMQPStreamConnection;
use PhpAmqpLib\Message\AMQPMessage;

$url = parse_url(getenv('AMQP_URL'));
$vhost = rawurldecode(substr($url['path'] ?? '', 1)) ?: '/';
$connection = new AMQPStreamConnection($url['host'], $url['port'], $url['user'], $url['pass'], $vhost);
$channel = $connection->channel();
$channel->queue_declare('trip', false, true, false, false);
$channel->confirm_select();
$channel->basic_publish(new AMQPMessage('there and back', ['delivery_mode' => 2]), '', 'trip');
$channel->wait_for_pending_acks();
$message = $channel->basic_get('trip');
$message->ack();
echo 'received: ', $message->getBody(), "\n";
$connection->close();
