keel_tool_component(eval SUBFOLDERS data judges PUBLIC keel_tools_compare keel_tools_report
                    PRIVATE keel_xxhash)
