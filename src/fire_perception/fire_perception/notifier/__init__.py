"""Delivers incidents and health to webhooks, MQTT and Apprise, without ROS."""
