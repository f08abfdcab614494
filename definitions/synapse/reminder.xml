<?xml version="1.0" encoding="UTF-8"?>
<!-- A Synapse task, as an ESB has it. classes.yaml names the Python counterpart of its class. -->
<task xmlns="http://ws.apache.org/ns/synapse" name="Reminder" class="com.example.tasks.Reminder" group="examples">
    <description>A Synapse task with typed properties: ten runs, a minute apart.</description>
    <trigger interval="60" count="10"/>
    <property name="greeting" value="Time to stretch"/>
    <property name="every" value="2"/>
    <property name="team">
        <team xmlns=""><member>operations</member><member>support</member></team>
    </property>
</task>
