#include <stdio.h>

#include "cli/arguments.h"
#include "cli/commands.h"
#include "config/schema.h"

int command_schema(int argc, char **argv)
{
    const Usage usage = {"gpuboot schema", "Prints the JSON Schema of a GpuNode, for editors.",
                         .example = "gpuboot schema >gpunode.schema.json"};
    arguments_parse(&usage, argc, argv, NULL);

    AUTO_JSON cJSON *schema = schema_make();
    AUTO_FREE char *text = json_format(schema);
    fputs(text, stdout);
    return EXIT_SUCCESS;
}
