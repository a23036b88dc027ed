target_link_libraries(${target} PRIVATE prometheus-cpp::core prometheus-cpp::pull)
