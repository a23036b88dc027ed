#pragma once

#define STALLMETER_EXPORT [[gnu::visibility("default")]]
