# Native code finds classes, fields and methods of this package by name.
-keep class keel.* { *; }
